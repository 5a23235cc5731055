"""Edits YAML or JSON where it stands, so that its comments and layout stay. The caller reads the result back."""

import json

import yaml

from judgeguard.api.errors import InputError
from judgeguard.documents import Loader, load_documents


def compose(text: str, name: str) -> list[yaml.Node]:
    # It words every kind of syntax error, and holds the limits of size and depth.
    load_documents(text.encode(), name)
    try:
        # PyYAML refuses JSON's tabs, none of which can be inside a string.
        return list(yaml.compose_all(text.replace("\t", " ") if name.lower().endswith(".json") else text, Loader))
    except yaml.YAMLError as error:
        raise InputError(f"{name}: cannot be edited as YAML; indent it with spaces") from error


def at(node: yaml.Node | None, *keys: str) -> yaml.Node | None:
    for key in keys:
        pairs = node.value if isinstance(node, yaml.MappingNode) else []
        node = next((value for name, value in pairs if name.value == key), None)
    return node


def text_at(node: yaml.Node | None, *keys: str) -> str | None:
    return str(found.value) if isinstance(found := at(node, *keys), yaml.ScalarNode) else None


def with_items(text: str, sequence: yaml.SequenceNode, items: list[str]) -> str:
    """Each item is one line of JSON."""
    if not sequence.value:
        place, added = sequence.end_mark.index - 1, ", ".join(items)
    elif sequence.flow_style:
        last = sequence.value[-1]
        place, added = last.end_mark.index, "".join(f",\n{' ' * last.start_mark.column}{item}" for item in items)
    else:
        place = f"{text}\n".index("\n", len(text[: _end(sequence)].rstrip()))
        added = "".join(f"\n{' ' * sequence.start_mark.column}- {item}" for item in items)
    return text[:place] + added + text[place:]


def _end(node: yaml.Node) -> int:
    """A block's own end lies past the comments that belong to what follows it."""
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        return _end(node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1])
    return int(node.end_mark.index)


def with_value(text: str, scalar: yaml.ScalarNode, value: str) -> str:
    start = scalar.start_mark.index
    written = text[start : scalar.end_mark.index].rstrip()
    header, _, body = written.partition("\n")
    if scalar.style == "|" and body:
        first = next(line for line in body.split("\n") if line.strip())
        margin = first[: len(first) - len(first.lstrip(" "))]
        new = "\n".join([header, *(line and margin + line for line in value.rstrip("\n").split("\n"))])
    else:
        new = json.dumps(value, ensure_ascii=False)
    return text[:start] + new + text[start + len(written) :]
