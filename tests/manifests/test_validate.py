import json

import pytest
import yaml
from click.testing import CliRunner

from judgeguard.cli.main import main
from tests.support.manifests import binding, config_map, model, policy

GOOD = [model(), policy(rule="Sé amable. 🙂"), binding()]
TEXT = yaml.safe_dump_all(GOOD, allow_unicode=True)
OTHER_KINDS = "---\n---\nkind: Deployment\napiVersion: apps/v1\n---\non: push\n---\n- a\n"


def validate(data, *paths):
    flags = [flag for path in paths or ["-"] for flag in ("-f", str(path))]
    data = yaml.safe_dump_all(data) if isinstance(data, list) else data
    return CliRunner().invoke(main, ["validate", *flags, "-o", "json"], input=data)


def within(namespace, manifest):
    return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}


def namespace(labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team", "labels": labels}}


@pytest.mark.parametrize(
    "data",
    [
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT + OTHER_KINDS,
        GOOD + GOOD,
        [within("a", model()), within("b", model()), GOOD[1]],
        json.dumps({"apiVersion": "v1", "kind": "List", "items": GOOD}, indent="\t"),
    ],
    ids=["Windows", "UTF-16", "other kinds", "repeated", "Kustomize", "JSON"],
)
def test_manifests_are_read_however_they_were_saved(data):
    result = validate(data)
    assert (result.exit_code, result.stdout) == (0, validate(TEXT).stdout)
    assert [set(entry) for entry in json.loads(result.stdout)["policies"]] == [{"name", "digest"}]


def test_folders_files_and_standard_input_add_up(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "model.YML").write_text(yaml.safe_dump(model()))
    (tmp_path / "notes.txt").write_text("{")
    assert validate([GOOD[1]], tmp_path, "-").stdout == validate(TEXT).stdout
    assert "No such file" in validate("", tmp_path / "missing.yaml").stderr


def test_a_time_of_day_needs_no_quotation_marks():
    assert validate(yaml.safe_dump(binding()) + "  budget: {units: 5, startsAt: 18:30}\n").exit_code == 0


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ([policy()], "Pass the JudgeModel's manifest with -f too"),
        ([model(approved=False), model("b"), model("a"), policy()], "judge is not approved. Use one of: a, b."),
        (
            [model(namespaceSelector={"matchLabels": {"tier": "gold"}}), within("team", policy()), namespace({})],
            "not allowed in this namespace",
        ),
        ([model(), within("team", policy()), namespace(["tier"])], "metadata.labels"),
        ([within("a", model()), within("b", model(model="other")), policy()], "differs from the one of that name"),
        ([within("team", binding(rollout={"promotedFrom": {"namespace": "team"}}))], "is the binding's own"),
        (
            [model(), policy(marks={"cases": {"configMapRef": {"name": "c"}}}), config_map("c", {"cases.jsonl": "{"})],
            "ConfigMap c, key cases.jsonl",
        ),
        ([model() | {"kind": "JudgeModle"}], "JudgeModle is not one of"),
        ([model() | {"apiVersion": "judgeguard.dev/v1"}], "apiVersion"),
        (OTHER_KINDS, "found no Judgeguard resource"),
        ("a: 1\nb: [\n", "standard input, line 3"),
        ("a: 1\na: 2\n", "a is set twice"),
        ('{"a": 1, "a": 2}', "a is set twice"),
        ("a: 0x_\n", "quote it"),
        ("a: é".encode("latin-1"), "save it as UTF-8"),
        ("[" * 100 + "]" * 100, "nested more than"),
        ("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 200}]\n" for n in range(5)), "aliases"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_exits_2_and_says_what_is_wrong(data, words):
    result = validate(data)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_every_wrong_field_is_listed_at_once_without_its_value():
    result = validate([model(endpoint="https://user:hunter2@a.example"), policy(stage="Both", onError="Pass")])
    assert [line.split(": ")[-2] for line in result.stderr.splitlines()] == [
        "spec.endpoint",
        "spec.stage",
        "spec.onError",
    ]
    assert "hunter2" not in result.stderr
