"""Makes edits in the text of a manifest file, so that its comments and layout stay and Git shows one line for each."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import yaml

from judgeguard.api.errors import InputError
from judgeguard.documents import Loader, load_documents
from judgeguard.replacement.edits import Edit


class _Splice(NamedTuple):
    start: int
    end: int
    text: str


def rewritten(data: bytes, source: str, edits: Sequence[Edit]) -> bytes:
    """The file with those of the edits that are for its policies. It is read back, and must differ in nothing else."""
    by_name = {(edit.policy.namespace, edit.policy.name): edit for edit in edits}
    documents = load_documents(data, source)
    wanted = [_edited(document, by_name) for document in documents]
    if wanted == documents:
        return data
    problem = f"{source}: cannot be edited in place"
    fix = "Leave out --apply, and copy modelRef and threshold from the manifests that are printed"
    try:
        text = data.decode()
        # JSON may be indented with tabs, which YAML may not. Every place in the text stays where it was.
        nodes = yaml.compose_all(text.replace("\t", " "), Loader)
        splices = {splice for each in zip(nodes, documents, strict=True) for splice in _splices(text, *each, by_name)}
        for start, end, replacement in sorted(splices, reverse=True):
            text = text[:start] + replacement + text[end:]
        faithful = load_documents(text.encode(), source) == wanted
    except UnicodeDecodeError as error:
        raise InputError(f"{problem}, as it is not UTF-8. {fix}") from error
    except (yaml.YAMLError, KeyError, InputError):
        faithful = False
    if not faithful:
        raise InputError(f"{problem}, most likely because of a YAML anchor or merge key. {fix}")
    return text.encode()


def _is_list(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("items"), list)


def _edit_for(document: Any, edits: dict[tuple[str, str], Edit]) -> Edit | None:
    if not isinstance(document, dict) or document.get("kind") != "JudgePolicy":
        return None
    metadata = document.get("metadata") or {}
    return edits.get((metadata.get("namespace") or "", metadata.get("name", "")))


def _edited(document: Any, edits: dict[tuple[str, str], Edit]) -> Any:
    if _is_list(document):
        return document | {"items": [_edited(item, edits) for item in document["items"]]}
    return edit.made_in(document) if (edit := _edit_for(document, edits)) else document


def _splices(text: str, node: yaml.Node, document: Any, edits: dict[tuple[str, str], Edit]) -> Iterator[_Splice]:
    if _is_list(document):
        for item in zip(_fields(node)["items"][1].value, document["items"], strict=True):
            yield from _splices(text, *item, edits)
    elif edit := _edit_for(document, edits):
        judge = _fields(_fields(node)["spec"][1])["judge"][1]
        key, reference = _fields(judge)["modelRef"]
        name = _fields(reference)["name"][1]
        # Unquoted, a name such as 1e3 would be read as a number.
        quote = _quote(name) or ("" if yaml.load(edit.model, Loader) == edit.model else '"')
        yield _in_place_of(name, f"{quote}{edit.model}{quote}")
        if edit.threshold is None:
            return
        number = json.dumps(edit.threshold).removesuffix(".0")
        if found := _fields(judge).get("threshold"):
            yield _in_place_of(found[1], number)
            return
        entry = f"{_quote(key)}threshold{_quote(key)}: {number}"
        end = (reference if reference.flow_style else name).end_mark.index
        if judge.flow_style:
            yield _Splice(end, end, f", {entry}")
        else:
            end += len(re.split(r"\r|\n", text[end:], maxsplit=1)[0])
            newline = "\r\n" if "\r\n" in text else "\n"
            yield _Splice(end, end, f"{newline}{' ' * key.start_mark.column}{entry}")


def _fields(mapping: yaml.Node) -> dict[str, tuple[Any, Any]]:
    return {key.value: (key, value) for key, value in mapping.value}


def _quote(scalar: yaml.ScalarNode) -> str:
    return scalar.style if scalar.style in ("'", '"') else ""


def _in_place_of(node: Any, text: str) -> _Splice:
    return _Splice(node.start_mark.index, node.end_mark.index, text)
