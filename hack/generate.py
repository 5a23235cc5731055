"""What is generated from the source: crds/, the chart's copy of them, and the two reference pages."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click
import yaml

from judgeguard.api.base import Json
from judgeguard.api.crds import crd, schema_of
from judgeguard.api.kinds import KINDS
from judgeguard.cli.main import main as cli

NOTICE = "Generated from the source by `make generate`. Do not edit."


class Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def files() -> dict[Path, str]:
    generated = {Path("docs/reference/resources.md"): reference(), Path("docs/reference/commands.md"): commands()}
    for kind in KINDS.values():
        text = f"# {NOTICE}\n" + yaml.dump(crd(kind), Dumper=Dumper, sort_keys=False, width=120)
        for folder in ("crds", "charts/judgeguard/files"):
            generated[Path(folder, f"{kind.plural}.yaml")] = text
    return generated


def reference() -> str:
    lines = [f"<!-- {NOTICE} -->", "# Resource reference", "", "`kubectl explain` shows the same text."]
    for name, kind in KINDS.items():
        schema = schema_of(kind)
        scope = "Namespaced" if kind.namespaced else "Cluster-scoped"
        lines += ["", f"## {name}", "", f"{schema['description']} {scope}; short name `{kind.short_name}`."]
        for part in (part for part in ("spec", "status") if part in schema["properties"]):
            lines += ["", f"| `{part}` field | Type | Default | Description |", "|---|---|---|---|"]
            lines += rows(schema["properties"][part], "", depth=1 if name == "JudgeRevision" and part == "spec" else 9)
    return "\n".join(lines) + "\n"


def commands() -> str:
    lines = [f"<!-- {NOTICE} -->", "# Command reference", "", "`kubectl judge` is the same program."]
    for context in contexts(click.Context(cli, info_name="judgeguard", terminal_width=110)):
        lines += ["", f"## `{context.command_path}`", "", "```text", context.get_help(), "```"]
    return "\n".join(lines) + "\n"


def contexts(context: click.Context) -> Iterator[click.Context]:
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            yield from contexts(click.Context(group.get_command(context, name), context, name))


def rows(node: Json, prefix: str, depth: int) -> Iterator[str]:
    for name, field in node.get("properties", {}).items() if depth else ():
        default = field.get("default")
        shown = "" if default in (None, {}, [], "") else f"`{yaml.safe_dump([default], default_flow_style=True)[1:-2]}`"
        shown = "required" if name in node.get("required", []) else shown
        yield f"| `{prefix}{name}` | {type_of(field)} | {shown} | {field['description']} |"
        if name != "conditions":
            inner = f"{prefix}{name}[]." if "items" in field else f"{prefix}{name}."
            yield from rows(field.get("items", field), inner, min(depth - 1, 0 if name in REPEATS else 9))


# These have the same fields as another, which is spelled out.
REPEATS = ("previous", "recheck", "governedRun", "namespaceSelector")


def type_of(field: Json) -> str:
    if "items" in field:
        limit = f"up to {field['maxItems']:,} " if "maxItems" in field else ""
        return f"list of {limit}{type_of(field['items'])}"
    if "enum" in field:
        return " or ".join(field["enum"])
    if "minimum" in field and field.get("maximum", 2**53) < 2**53:
        return f"{field['type']}, {field['minimum']:,g} to {field['maximum']:,.10g}"
    return field["type"] + (f" ({field['maxLength']:,})" if field.get("maxLength", 0) >= 1000 else "")


def main() -> None:
    stale = {path: text for path, text in files().items() if not path.exists() or path.read_text("utf-8") != text}
    if "--check" in sys.argv[1:] and stale:
        sys.exit(f"stale: {', '.join(map(str, stale))}. Run `make generate` and commit the result.")
    for path, text in stale.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
