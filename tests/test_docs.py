"""The manual: its YAML is valid, its links resolve, and what it lists matches the tree."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from click.testing import CliRunner
from kubernetes import client

from judgeguard.api.kinds import KINDS
from judgeguard.cli.main import main
from tests.test_examples import merged, read

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "examples" / "README.md", *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
FRAGMENT = re.compile(r"# In a (\w+)'s spec\n")
WHOLE = {"JudgePolicy": "banking/policy.yaml", "JudgeBinding": "banking/binding.yaml"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def yaml_blocks(page):
    return [block for _, language, block in FENCE.findall(page.read_text()) if language in ("yaml", "yml")]


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def check_built_in(value, model):
    """Against the Kubernetes client's models, which are generated from the API's schema."""
    if model.startswith("list["):
        for item in value:
            check_built_in(item, model[len("list[") : -1])
    elif model.startswith("V1"):
        known = getattr(client, model)
        fields = {key: known.openapi_types[name] for name, key in known.attribute_map.items()}
        for key, item in value.items():
            check_built_in(item, fields[key])


@each_page
def test_yaml_is_a_resource_a_part_of_one_or_chart_values(page):
    values_schema = json.loads((ROOT / "charts" / "judgeguard" / "values.schema.json").read_text())
    values = yaml.safe_load((ROOT / "charts" / "judgeguard" / "values.yaml").read_text())
    for block in yaml_blocks(page):
        for document in yaml.safe_load_all(block):
            if fragment := FRAGMENT.match(block):
                KINDS[fragment[1]].from_json(merged(read(WHOLE[fragment[1]]), {"spec": document}))
            elif document.get("kind") in KINDS:
                KINDS[document["kind"]].from_json(document)
            elif "kind" in document:
                check_built_in(document, f"V1{document['kind']}")
            elif "scrape_configs" not in document:  # tests/cluster/test_monitoring.py runs Prometheus on that one.
                jsonschema.validate(merged(values, document), values_schema)


def test_the_guardrail_of_the_install_page_is_complete():
    cases = ROOT / "examples" / "banking" / "cases.yaml"
    result = CliRunner().invoke(
        main, ["validate", f"-f{cases}", "-f-"], input=yaml_blocks(DOCS / "tutorial/cluster.md")[0]
    )
    assert result.exit_code == 0, result.output


@each_page
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_architecture_page_lists_every_package():
    section = (DOCS / "design/architecture.md").read_text().split("## Packages")[1].split("\n## ")[0]
    listed = {name for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE) for name in cell.split(", ")}
    package = ROOT / "operator" / "judgeguard"
    present = [path.parent.name for path in package.glob("*/__init__.py")]
    present += [path.stem for path in package.glob("[!_]*.py")]
    assert listed == {f"`{name}`" for name in present}


def test_the_failure_modes_name_real_tests():
    tests = "".join(path.read_text() for path in (ROOT / "tests" / "cluster").glob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", (DOCS / "design/failure-modes.md").read_text())
    assert named
    assert [name for name in named if f"def {name}(" not in tests] == []
