import pytest

from judgeguard.api.errors import InputError
from judgeguard.evaluation.cases.case_files import parse_cases


@pytest.mark.parametrize("text", [r'- content: "\U99999999"', r'- content: "\U00110000"', '- {<<: 1}\n- !!int ""'])
def test_what_trips_the_yaml_library_is_named_as_bad_input(text):
    with pytest.raises(InputError, match=r"cases\.yaml: not valid YAML"):
        parse_cases(text.encode(), "cases.yaml")
