import json

import pytest

from judgeguard.api.errors import InputError
from judgeguard.replacement.edits import Edit
from judgeguard.replacement.rewriting import rewritten
from tests.support import objects

HEAD = "# Für Kunden 😀\nkind: JudgePolicy\nmetadata: {name: banking, namespace: team}\nspec:\n  judge:"
OTHER = "\n---\nkind: JudgePolicy\nmetadata: {name: banking}\nspec: {judge: {modelRef: {name: old}}}\n---\n"


def edited(data, model="new", threshold=3.5):
    return rewritten(data, "policy.yaml", [Edit(objects.policy(), model, threshold)])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (" {modelRef: {name: old}}", " {modelRef: {name: new}, threshold: 3.5}"),
        (" {threshold: 2, modelRef: {name: 'old'},}", " {threshold: 3.5, modelRef: {name: 'new'},}"),
        ("\n    modelRef: {name: old}  # cheap", "\n    modelRef: {name: new}  # cheap\n    threshold: 3.5"),
        (
            "\n    modelRef:\n      name: old\n\n    # Slow.\n    screen: {modelRef: {name: old}}",
            "\n    modelRef:\n      name: new\n    threshold: 3.5\n\n    # Slow.\n    screen: {modelRef: {name: old}}",
        ),
    ],
)
@pytest.mark.parametrize(("mark", "newline", "tail"), [("", "\n", ""), ("\ufeff", "\r\n", OTHER)])
def test_only_the_two_values_change(before, after, mark, newline, tail):
    def file(judge):
        return (mark + HEAD + judge + tail).replace("\n", newline).encode()

    assert edited(file(before)) == file(after)


def test_json_stays_json_and_a_name_stays_a_string():
    policy = {"kind": "JudgePolicy", "metadata": {"name": "banking", "namespace": "team"}}
    listed = {"items": [policy | {"spec": {"judge": {"modelRef": {"name": "old"}}}}]}
    (item,) = json.loads(edited(json.dumps(listed, indent="\t").encode(), threshold=4.0))["items"]
    assert item["spec"] == {"judge": {"modelRef": {"name": "new"}, "threshold": 4}}
    assert edited(f"{HEAD} {{modelRef: {{name: old}}}}".encode(), "1e3", None).endswith(b'{name: "1e3"}}')


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"{HEAD} {{modelRef: &same {{name: old}}, screen: {{modelRef: *same}}}}".encode(), "anchor"),
        (f"{HEAD} {{<<: {{modelRef: {{name: old}}}}}}".encode(), "merge key"),
        (f"{HEAD} {{modelRef: {{name: old}}}}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_cannot_be_edited_faithfully_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        edited(data)
