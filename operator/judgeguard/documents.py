"""Reads YAML and JSON as kubectl does, so that a manifest has the same digest here and in a cluster."""

import contextlib
import json
import re
from typing import Any

import jiter
import yaml

from judgeguard.api.errors import InputError

MAX_DEPTH = 64
MAX_NODES = 2_000_000


class Loader(yaml.SafeLoader):
    """Keys, dates and times are strings, 1e3 is a number, y and n are booleans, and a repeated key is an error."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> str:
        tag: str = super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]
        # PyYAML would read 18:30 as a number in base 60.
        return self.DEFAULT_SCALAR_TAG if tag.endswith((":int", ":float")) and ":" in value else tag

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice; keep one", problem_mark=key.start_mark)
            seen.add(key.value)
        mapping = super().construct_mapping(node, deep)
        return {json.dumps(key) if isinstance(key, int | float) else key: value for key, value in mapping.items()}


for _tag in ("timestamp", "value"):
    Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", Loader.yaml_constructors["tag:yaml.org,2002:str"])
Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?[0-9]+(\.[0-9]*)?[eE][-+]?[0-9]+$"), list("-+0123456789")
)
Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("^[yYnN]$"), list("yYnN"))
Loader.bool_values = Loader.bool_values | {"y": True, "n": False}


def load_documents(data: bytes, source: str) -> list[Any]:
    try:
        documents = _parse(data)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{source}: not readable text; save it as UTF-8") from error
    except (ValueError, LookupError, OverflowError, TypeError) as error:
        # PyYAML lets these through when a value does not fit its tag, or an escape names no character.
        message = "a value is not the number, boolean or escape that it looks like; quote it with single quotes"
        raise InputError(f"{source}: not valid YAML: {message}") from error
    except RecursionError as error:
        raise InputError(f"{source}: nested more than {MAX_DEPTH} levels deep") from error
    _check_size(documents, source)
    return documents


def _parse(data: bytes) -> list[Any]:
    # PyYAML refuses JSON's tabs, and splits the characters that JSON escapes in pairs.
    with contextlib.suppress(ValueError):
        return [jiter.from_json(data, allow_inf_nan=False, catch_duplicate_keys=True)]
    return list(yaml.load_all(data, Loader))


def _check_size(documents: list[Any], source: str) -> None:
    # Aliases let a small file stand for an enormous value.
    level, nodes = documents, 0
    for _ in range(MAX_DEPTH):
        containers = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        ]
        nodes += sum(map(len, containers))
        if nodes > MAX_NODES:
            raise InputError(f"{source}: holds more than {MAX_NODES:,} values once its aliases are expanded")
        level = [child for container in containers for child in container]
    if level:
        raise InputError(f"{source}: nested more than {MAX_DEPTH} levels deep")
