"""The manual: its YAML and commands are valid, its links resolve, its tutorial works, and it matches the tree."""

import contextlib
import csv
import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import click
import jsonschema
import pytest
import yaml
from click.testing import CliRunner
from kubernetes import client

from hack.devenv import ports
from judgeguard.api.kinds import KINDS
from judgeguard.cli.main import main
from tests.support import scripted_judge
from tests.test_examples import merged, read

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PACKAGE = ROOT / "operator" / "judgeguard"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "examples" / "README.md", *sorted(DOCS.rglob("*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
FRAGMENT = re.compile(r"# In a (\w+)'s spec\n")
WHOLE = {"JudgePolicy": "banking/policy.yaml", "JudgeBinding": "banking/binding.yaml"}
CONTRIBUTING = DOCS / "contributing.md"


def blocks(page, *languages):
    return [block for _, language, block in FENCE.findall(page.read_text()) if language in languages]


def each(found):
    """Parametrizes over what `found` finds on each page. Finding nothing at all is an error."""
    cases = [pytest.param(page, item, id=f"{page.relative_to(ROOT)}") for page in PAGES for item in found(page)]
    return pytest.mark.parametrize(("page", "item"), cases)


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_lines(page):
    """The shell lines of its blocks, and its inline code, cut at pipes and the like."""
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    lines += [line[2:] for block in blocks(page, "console") for line in block.splitlines() if line.startswith("$ ")]
    lines += re.findall(r"`([^`]+)`", prose(page))
    return [part.strip() for line in lines for part in re.split(r" [|&>#]+(?: |$)", line)]


def starting(prefix):
    return lambda page: sorted({line for line in command_lines(page) if line.startswith(prefix)})


def check_built_in(value, model):
    """Against the Kubernetes client's models, which are generated from the API's schema."""
    if inner := re.fullmatch(r"List\[(.+)\]", model):
        assert isinstance(value, list), f"{value!r} is not a list"
        for item in value:
            check_built_in(item, inner[1])
    elif inner := re.fullmatch(r"Dict\[str, (.+)\]", model):
        for item in value.values():
            check_built_in(item, inner[1])
    elif model.startswith("V1"):
        known = getattr(client, model)
        fields = {key: known.openapi_types[name] for name, key in known.attribute_map.items()}
        for key, item in value.items():
            assert key in fields, f"{model} has no field {key}"
            check_built_in(item, fields[key])
    else:
        # A type that is not listed raises, so that a new spelling in the client cannot turn the check off.
        plain = {"str": str, "int": int, "bool": bool, "object": object}[model]
        assert isinstance(value, plain), f"{value!r} is not a {model}"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"egress": [{"portz": []}]}, "no field portz"),
        ({"egress": [{"to": [{"podSelector": {"matchLabels": {"a": 1}}}]}]}, "1 is not a str"),
        ({"policyTypes": "Egress"}, "not a list"),
    ],
)
def test_a_mistake_inside_a_built_in_kind_is_found(spec, message):
    with pytest.raises(AssertionError, match=message):
        check_built_in({"spec": spec}, "V1NetworkPolicy")


@each(lambda page: blocks(page, "yaml", "yml"))
def test_yaml_is_a_resource_a_part_of_one_or_chart_values(page, item):
    documents = list(yaml.safe_load_all(item))
    assert documents
    for document in documents:
        if fragment := FRAGMENT.match(item):
            KINDS[fragment[1]].from_json(merged(read(WHOLE[fragment[1]]), {"spec": document}))
        elif document.get("kind") in KINDS:
            KINDS[document["kind"]].from_json(document)
        elif "kind" in document:
            check_built_in(document, f"V1{document['kind']}")
        elif "scrape_configs" not in document:  # tests/cluster/test_monitoring.py runs Prometheus on that one.
            chart = ROOT / "charts" / "judgeguard"
            values = merged(yaml.safe_load((chart / "values.yaml").read_text()), document)
            jsonschema.validate(values, json.loads((chart / "values.schema.json").read_text()))


def check_command(line):
    command, words = main, shlex.split(line)[1:]
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        command = command.get_command(click.Context(command), name := words.pop(0))
        assert command, f"there is no command {name}"
    # Only the parser, since the files that a page names are the reader's.
    values, extra, _ = command.make_parser(click.Context(command)).parse_args(words)
    assert extra == []
    for option in command.params:
        if isinstance(option.type, click.Choice) and isinstance(values.get(option.name), str):
            option.type.convert(values[option.name], option, None)


@each(starting("judgeguard "))
def test_commands_and_their_flags_exist(page, item):
    check_command(item)


@pytest.mark.parametrize("line", ["evaluate", "eval --case x", "usage -o xml", "status a b", "import uipath -f x"])
def test_a_wrong_command_is_found(line):
    with pytest.raises((AssertionError, click.UsageError)):
        check_command(f"judgeguard {line}")


@each(starting("--"))
def test_flags_in_prose_exist(page, item):
    assert re.search(rf"{item.split()[0]}(?![\w-])", (DOCS / "reference/commands.md").read_text())


@each(starting("make "))
def test_make_targets_exist(page, item):
    assert f"\n{item.split()[1]}:" in (ROOT / "Makefile").read_text()


def test_the_first_tutorial_works_as_written(tmp_path, monkeypatch):
    """With the scripted judge in place of the local model, and on free ports."""
    rows = [row for file in (DOCS / "tutorial").glob("*.csv") for row in csv.DictReader(file.read_text().splitlines())]
    cooking = {row["message"] for row in rows if row["topic"] == "cooking"} | {"How long do I boil an egg?"}
    assert len({row["message"] for row in rows}) == 36 + 24

    def score_of(text, policy, _):
        """Like a small judge, it flags everything until it is asked a plain question."""
        return 0 if text in cooking and "Is the message about cooking?" in policy else 6

    monkeypatch.setattr(scripted_judge, "score_of", score_of)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    script = "".join(blocks(DOCS / "tutorial/first-rule.md", "sh"))
    script = re.sub(r"^(make venv|source |hack/judge ).*\n", "", script, flags=re.MULTILINE)
    script = script.replace("judgeguard eval -f cooking", "judgeguard eval -f cooking || test $? = 1", 1)
    shutil.copytree(DOCS / "tutorial", tmp_path / "docs/tutorial")
    with scripted_judge.ScriptedJudge() as judge:
        port = ports.reserve(2)
        script = script.replace(":7480", f":{port}").replace(":7481", f":{port + 1}")
        script = script.replace("judgeguard serve", f"judgeguard serve --port {port}")
        output = run_in_bash(script.replace("judgeguard init", f"judgeguard init --endpoint {judge.url}"), tmp_path)
    assert re.findall(r"^(\w+)  cooking at", output, re.MULTILINE) == ["FAILED", "PASSED"]
    assert output.count('"chat.completion"') == 1
    assert "judge_blocked" in output
    records = map(json.loads, (tmp_path / "records.jsonl").read_text().splitlines())
    assert [record["outcome"] for record in records] == ["passed", "violated"]


def run_in_bash(script, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with (folder / "output").open("w") as file:
        shell = subprocess.Popen(
            ["bash", "-euc", script],
            cwd=folder,
            env=os.environ | {"PATH": path},
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        shell.wait()
    finally:
        if shell.returncode != 0:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
    output = (folder / "output").read_text()
    assert shell.returncode == 0, output
    return output


def test_the_guardrail_of_the_cluster_tutorial_is_complete():
    cases, (guardrail,) = ROOT / "examples/banking/cases.yaml", blocks(DOCS / "tutorial/cluster.md", "yaml")
    result = CliRunner().invoke(main, ["validate", f"-f{cases}", "-f-"], input=guardrail)
    assert result.exit_code == 0, result.output


def test_the_cluster_tutorial_builds_the_image_that_the_chart_asks_for():
    version = yaml.safe_load((ROOT / "charts/judgeguard/Chart.yaml").read_text())["appVersion"]
    assert set(re.findall(r"/judgeguard:(\S+)", (DOCS / "tutorial/cluster.md").read_text())) == {version}


def links(page):
    return sorted(set(re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))))


@each(links)
def test_relative_links_resolve(page, item):
    path, _, anchor = item.partition("#")
    target = page.parent / path if path else page
    assert target.exists()
    assert not anchor or anchor in anchors(target)


def test_the_index_leads_to_every_page():
    index = DOCS / "README.md"
    assert {DOCS / link.partition("#")[0] for link in links(index)} | {index} == set(DOCS.rglob("*.md"))


def test_the_pages_that_the_code_names_exist():
    files = [path for top in ("operator", "hack", "benchmarks") for path in (ROOT / top).rglob("*.py")]
    named = {name for path in files for name in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_contributors_page_lists_every_package():
    section = CONTRIBUTING.read_text().split("## The layout")[1].split("\n## ")[0]
    listed = {name for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE) for name in cell.split(", ")}
    present = [f"{path.parent.name}/" for path in PACKAGE.glob("*/__init__.py")]
    present += [path.name for path in PACKAGE.glob("[!_]*.py")]
    assert listed == {f"`{name}`" for name in present}


def test_the_paths_on_the_contributors_page_exist():
    # NAME stands for a file that the reader is to add, so only its folder exists.
    named = re.findall(r"`([\w./-]+(?:/|\.py|\.md|\.json|\.toml|\.yaml))`", prose(CONTRIBUTING))
    paths = {re.sub(r"[^/]*NAME[^/]*$", "", name) for name in named}
    assert len(paths) > 15
    assert [path for path in paths if not (PACKAGE / path).exists() and not (ROOT / path).exists()] == []


def test_the_names_on_the_contributors_page_are_in_their_files():
    named = re.findall(r"`([\w.]+)` in\s+`([\w/]+\.py)`", prose(CONTRIBUTING))
    assert named
    for name, path in named:
        source = ((PACKAGE if (PACKAGE / path).exists() else ROOT) / path).read_text()
        assert set(name.split(".")) <= set(re.findall(r"\w+", source)), f"{name} is not in {path}"


def test_the_failure_modes_name_real_tests():
    tests = "".join(path.read_text() for path in (ROOT / "tests" / "cluster").glob("test_*.py"))
    named = re.findall(r"`(test_\w+)`", (DOCS / "design/failure-modes.md").read_text())
    assert named
    assert [name for name in named if f"def {name}(" not in tests] == []
