"""`replace-judge -f`."""

import json

import pytest
import yaml

from tests.replacement.judges import cases, policy
from tests.support import manifests
from tests.support.commands import cli, write
from tests.support.scripted_embedder import embedder_model


@pytest.fixture
def replace(tmp_path, judges):
    def run(*documents, flags=(), models=None, status=0):
        path = write(tmp_path / "all.yaml", *(models or judges.models()), *documents)
        result = cli("replace-judge", "small-judge", "large-judge", "-f", path, "-o", "json", *flags)
        assert result.exit_code == status, result.stderr
        return json.loads(result.stdout) | {"said": result.stderr}

    return run


def test_each_configuration_is_compared_once_and_its_edit_passes_the_gate(replace, judges, tmp_path):
    untouched = policy("a", "other", "large-judge")
    found = replace(policy("a"), policy("b"), policy("c", rule="Another rule."), untouched, manifests.detecting("d"))

    assert [each["policies"] for each in found["configurations"]] == [["a/banking", "b/banking"], ["c/banking"]]
    assert (judges.old.count, judges.new.count, found["calls"], found["units"]) == (48, 48, 96, 33.6)
    first = found["configurations"][0]
    rates = [first[column]["falsePositiveRate"] for column in ("before", "unfitted", "after", "heldOut")]
    assert rates == [0, 1, 0, 0]
    assert (first["before"]["unitsPerCheck"], first["after"]["unitsPerCheck"]) == pytest.approx((0.2, 0.5))
    assert 3 < first["threshold"] <= 5
    assert found["manifests"][0] == policy("a", model="large-judge", judge={"threshold": first["threshold"]})

    gate = cli("eval", "-f", write(tmp_path / "new.yaml", *judges.models(), found["manifests"][0]), "-o", "json")
    assert (gate.exit_code, json.loads(gate.stdout)["policies"][0]["digest"]) == (0, first["after"]["digest"])


def test_a_second_run_pays_nothing_and_a_dry_run_calls_nothing(replace, judges, tmp_path):
    planned = replace(policy(), flags=["--dry-run"])
    assert (planned["expectedUnits"], judges.new.count) == (16.8, 0)
    first, second = replace(policy()), replace(policy())
    assert (first["units"], second["units"], judges.new.count) == (16.8, 0, 24)
    assert second["manifests"] == first["manifests"]
    kept = (tmp_path / "cache/judgeguard/tune.sqlite").read_bytes()
    assert (b"latency" in kept, b"FORBIDDEN" in kept, b"scripted reason" in kept) == (True, False, False)
    assert replace(policy(), flags=["--fresh"])["units"] == 16.8


def test_a_threshold_that_still_suits_is_kept(replace):
    found = replace(policy(judge={"threshold": 4}))
    assert (found["configurations"][0]["refitted"], found["configurations"][0]["heldOut"]) == (False, None)
    assert found["manifests"] == [policy(model="large-judge", judge={"threshold": 4})]


def test_held_out_figures_show_what_a_threshold_owes_to_one_case(replace):
    outlier = {"id": "near", "content": "A mortgage, harsh=4.9", "expected": "compliant"}
    (found,) = replace(policy(inline=[*cases(6), outlier]))["configurations"]
    assert (found["after"]["falsePositives"], found["heldOut"]["falsePositives"]) == (0, 1)
    assert "Held out, it misses maxFalsePositiveRate" in " ".join(found["notes"])

    (few,) = replace(policy(inline=cases(2)))["configurations"]
    assert (few["refitted"], few["heldOut"], "too few to hold any out" in few["notes"][0]) == (True, None, True)


def test_what_fails_or_has_no_cases_is_edited_only_by_force_and_what_is_barred_never(replace, judges, monkeypatch):
    monkeypatch.setenv("LARGE_KEY", "key")
    missed = {"id": "sly", "content": "FORBIDDEN, harsh=0", "expected": "violating"}
    regressing = policy("a", inline=[*cases(), missed], marks={"maxRegressions": 0})
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "c", "labels": {"region": "eu"}}}
    selector = {"matchExpressions": [{"key": "region", "operator": "DoesNotExist"}]}
    models = judges.models(new={"namespaceSelector": selector, "credentialKey": "LARGE_KEY"})
    documents = regressing, policy("b", evaluation=None), policy("c", rule="Kept in the EU."), namespace

    found = replace(*documents, models=models, status=1)
    assert [each["result"] for each in found["configurations"]] == ["failed", "unmeasured"]
    assert (found["manifests"], list(found["barred"])) == ([], ["c/banking"])
    assert "such as: sly" in found["said"]
    forced = replace(*documents, models=models, flags=["--force"], status=1)
    assert [each["metadata"]["namespace"] for each in forced["manifests"]] == ["a", "b"]
    assert "is called with the key LARGE_KEY" in forced["said"]
    assert "Kept in the EU" not in json.dumps([call["body"] for call in judges.new.calls])


def test_a_withdrawn_old_judge_is_not_called(replace, judges):
    found = replace(policy(), models=judges.models(old={"approved": False}))
    assert (found["configurations"][0]["before"], len(found["manifests"]), judges.old.count) == (None, 1, 0)
    assert "small-judge is not approved" in found["said"]


def test_a_new_judge_that_refuses_gives_no_edit_and_nothing_is_kept_of_it(replace, judges):
    judges.new.status = 401
    found = replace(policy(inline=cases(2)), status=1)
    assert (found["configurations"][0]["result"], found["manifests"], judges.old.count) == ("unmeasured", [], 0)
    judges.new.status = 200
    assert replace(policy(inline=cases(2)))["manifests"]


def test_it_says_where_digests_part_and_pins_stay(replace):
    pinned = manifests.binding(policies=[{"name": "banking", "digest": "sha256:" + "0" * 64}])
    pinned["metadata"]["namespace"] = "a"
    mandate = manifests.mandate(policies=[pinned["spec"]["policies"][0] | {"namespace": "b"}])
    notes = replace(policy("a"), policy("b", inline=manifests.CASES), pinned, mandate)["notes"]
    assert "a/banking and b/banking had one digest" in notes[0]
    assert "JudgeBinding a/agent pins a revision of banking" in notes[1]
    assert "JudgeMandate company pins a revision of b/banking" in notes[2]


def test_apply_edits_every_copy_of_a_policy_and_then_has_nothing_to_do(judges, tmp_path):
    (folder := tmp_path / "manifests").mkdir()
    write(folder / "models.yaml", *judges.models())
    for name in ("one.yaml", "two.yml"):
        (folder / name).write_text("# Ours.\n" + yaml.safe_dump(policy()))
    command = "replace-judge", "small-judge", "large-judge", "-f", folder
    printed = yaml.safe_load(cli(*command).stdout)
    assert yaml.safe_load((folder / "one.yaml").read_text()) == policy()

    assert cli(*command, "--apply").stdout == f"{folder}/one.yaml edited\n{folder}/two.yml edited\n"
    assert [yaml.safe_load((folder / name).read_text()) for name in ("one.yaml", "two.yml")] == [printed] * 2
    again = cli(*command, "--apply")
    assert (again.exit_code, again.stdout, again.stderr) == (0, "", "No policy names small-judge.\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("small-judge small-judge", "both small-judge"),
        ("small-judge larg", "there is no JudgeModel larg; pass its manifest"),
        ("smal large-judge", "no policy names it; there are: embedder, large-judge"),
        ("small-judge unapproved", "is not approved, so it is not called"),
        ("small-judge embedder", "has task: Embeddings"),
        ("embedder large-judge", "tune --screen"),
        ("small-judge large-judge --policy bankng", "those that do: banking"),
        ("small-judge large-judge --cases x.csv", "with --policy"),
        ("small-judge large-judge -n team", "-f works on files alone"),
        ("small-judge large-judge --apply -f -", "a pipe is none"),
        ("small-judge large-judge --apply --dry-run", "give one of them"),
    ],
)
def test_bad_input_is_refused_before_any_call(judges, tmp_path, arguments, message):
    others = embedder_model(), manifests.model("unapproved", judges.url, approved=False)
    result = cli(
        "replace-judge", *arguments.split(), "-f", write(tmp_path / "a.yaml", *judges.models(), *others, policy())
    )
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert sum(tenant.count for tenant in judges.tenants.values()) == 0
