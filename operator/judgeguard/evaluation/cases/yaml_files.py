"""Splits a YAML file of cases into rows."""

from collections.abc import Iterator
from typing import Any

import yaml

from judgeguard.api.errors import InputError
from judgeguard.documents import Loader, load_documents
from judgeguard.evaluation.cases.rows import CaseRow, Pairs


def yaml_rows(text: str, name: str) -> Iterator[CaseRow]:
    try:
        for document in yaml.compose_all(text, Loader):
            yield from map(_yaml_row, _yaml_items(document))
    except (ValueError, OverflowError) as error:
        # PyYAML lets these through, from an escape such as \U99999999.
        raise InputError(f"{name}: not valid YAML; double each backslash that is in double quotes") from error
    except (yaml.YAMLError, RecursionError) as error:
        # It words every kind of syntax error, with the line.
        load_documents(text.encode(), name)
        raise InputError(f"{name}: not valid YAML; write a list of cases") from error


def _yaml_items(document: yaml.Node) -> list[yaml.Node]:
    """A list of cases, that list under `cases` or `inline`, or one case to a document."""
    if isinstance(document, yaml.SequenceNode):
        return list(document.value)
    if isinstance(document, yaml.MappingNode):
        lists = [value for key, value in document.value if key.value in ("cases", "inline")]
        # Beside them, a scalar is a title. Anything else may hold cases, so it is named as a bad row.
        others = [value for _, value in document.value if value not in lists and not isinstance(value, yaml.ScalarNode)]
        if lists:
            return [*(item for value in lists for item in _yaml_items(value)), *others]
    return [] if document.tag.endswith(":null") else [document]


def _yaml_row(node: yaml.Node) -> CaseRow:
    place = f"line {node.start_mark.line + 1}"
    if not isinstance(node, yaml.MappingNode):
        return CaseRow(place, [], "not a case; write a mapping with content and expected")
    for key, value in node.value:
        if node.flow_style and value.value == "" and value.start_mark.index == key.end_mark.index:
            return CaseRow(place, [], f"{key.value!r} has no value; put quotation marks around text that holds a comma")
    own = [(str(key.value), _yaml_value(value)) for key, value in node.value if key.value != "<<"]
    merged = yaml.MappingNode(node.tag, list(node.value))
    Loader("").flatten_mapping(merged)
    inherited = {str(key.value): _yaml_value(value) for key, value in merged.value}
    return CaseRow(place, [*((key, value) for key, value in inherited.items() if key not in dict(own)), *own])


def _yaml_value(node: yaml.Node, depth: int = 0) -> Any:
    """Scalars stay as they were typed: `content: no` and `id: 007` are text."""
    if isinstance(node, yaml.ScalarNode):
        return None if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode) and not depth:
        return [_yaml_value(item, depth + 1) for item in node.value]
    # A turn of the context, with its role and content.
    if isinstance(node, yaml.MappingNode) and depth == 1:
        return Pairs((str(key.value), _yaml_value(value, depth + 1)) for key, value in node.value[:8])
    return {}
