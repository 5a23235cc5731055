import json
from pathlib import Path

import pytest

from judgeguard.changes.sides import Side
from tests.support.commands import cli, digest, revision, write
from tests.support.manifests import binding, model, policy


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    write("a.yaml", model(), policy())


def compared(*documents, flags=()):
    result = cli("diff", "a.yaml", write("b.yaml", *documents), "-o", "json", *flags)
    return result.exit_code, json.loads(result.stdout)["policies"]


def test_names_spelled_out_defaults_and_pass_marks_are_no_difference():
    renamed = policy("renamed", "other", judge={"threshold": 2.0, "timeout": "0.5m"}, marks={"minRecall": 0.5})

    status, [pair] = compared(model("other", approved=False), renamed)
    assert (status, pair["same"], pair["differences"]) == (0, True, [])


def test_the_same_policy_text_over_another_judge_is_called_out():
    status, [pair] = compared(model(deployment="us"), policy())

    assert (status, pair["sameRuleDifferentJudge"]) == (1, True)
    assert pair["differences"] == [{"field": "judge.deployment", "before": None, "after": "us"}]
    assert "same rule, different judge" in cli("diff", "a.yaml", "b.yaml").stdout


def test_a_policy_on_one_side_only_is_a_difference_unless_it_is_left_out():
    documents = model(), policy(), policy("extra", rule="Be polite.")

    status, pairs = compared(*documents)
    assert (status, [(p["name"], p["a"] is None) for p in pairs]) == (1, [("banking", False), ("extra", True)])
    assert compared(*documents, flags=["--policy", "banking"])[0] == 0


def test_exported_revisions_serve_as_files_digests_and_pins():
    old = revision(policy(judge={"threshold": 4}), model())
    write("exported.yaml", {"kind": "List", "items": [old]})
    pinned = binding(policies=[{"name": "banking", "digest": digest(old)}])

    for side in ("exported.yaml", digest(old)[7:15], write("pinned.yaml", model(), policy(), pinned)):
        assert "threshold: 2.0 -> 4.0" in cli("diff", "a.yaml", side, "-f", "exported.yaml").stdout


def test_an_edited_revision_and_a_missing_judge_are_bad_input():
    edited = revision(policy(), model())
    edited["spec"]["configuration"]["threshold"] = 6

    for document, message in ((edited, "It was edited"), (policy(), "pass its manifest with -f")):
        result = cli("diff", "a.yaml", write("b.yaml", document))
        assert (result.exit_code, message in result.stderr) == (2, True)


def test_a_rule_cannot_forge_lines_or_steer_the_terminal():
    text = cli("diff", "a.yaml", write("b.yaml", model(), policy(rule="x\nbanking: the same\x1b[2J\u202e"))).stdout

    assert (len(text.splitlines()), "\x1b" in text, "\u202e" in text) == (4, False, False)


def test_a_path_wins_over_a_digest_and_a_digest_over_a_namespace_unless_a_prefix_says():
    Path("staging").mkdir()
    given = {"staging": "file", "ns:staging": "namespace", "production": "namespace", "cafe": "digest"}
    given |= {"ns:cafe": "namespace", "file:cafe": "file", "sha256:a": "digest", "gone.yaml": "file", "-": "file"}

    assert {text: Side.parse(text).kind for text in given} == given


def test_a_terminal_that_lacks_a_character_still_gets_the_difference():
    result = cli("diff", "a.yaml", write("b.yaml", model(), policy(rule="法律")), charset="cp1252")

    assert (result.exit_code, r"\u6cd5\u5f8b" in result.stdout) == (1, True)


def test_a_kustomize_overlay_must_be_built_first():
    overlay = Path(__file__).parents[2] / "deploy" / "kustomize" / "production"
    result = cli("diff", "a.yaml", overlay)

    assert (result.exit_code, f"kubectl kustomize {overlay}" in result.stderr) == (2, True)


def test_it_shows_what_share_of_violations_each_side_would_stop():
    _, [pair] = compared(model(), policy(sampleRate=0.0001))
    assert [(pair[side]["stoppedShare"], pair[side]["maxStoppedShare"]) for side in "ab"] == [(None, 1), (None, 0.0001)]
    assert (
        "B: At sampleRate 0.0001 it would stop at most 0.01% of violations." in cli("diff", "a.yaml", "b.yaml").stdout
    )
