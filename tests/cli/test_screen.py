"""Each command that needs no cluster, on a policy with a screen."""

import hashlib
import json

import pytest

from tests.support import manifests
from tests.support.commands import cli, write
from tests.support.scripted_embedder import HEAD, ScriptedEmbedder, embedder_model, screened
from tests.support.scripted_judge import ScriptedJudge


def output(*arguments):
    result = cli(*arguments, "-o", "json")
    assert result.exit_code in (0, 1), result.output
    return json.loads(result.stdout)


@pytest.fixture
def embedder():
    with ScriptedEmbedder() as embedder:
        yield embedder


@pytest.fixture
def models(tmp_path, embedder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with ScriptedJudge() as judge:
        judged = manifests.model(endpoint=judge.url, units={"perCall": 1})
        withdrawn = embedder_model("old", endpoint=embedder.url, approved=False)
        yield write(tmp_path / "models.yaml", judged, embedder_model(endpoint=embedder.url), withdrawn)


def cases(path, compliant="My card, number {}", violating="FORBIDDEN thing {}", context=None, count=21):
    rows = [
        {"content": text.format(number), "expected": expected}
        | ({"context": f"user: {context} {expected} {number}"} if context else {})
        for expected, text in (("compliant", compliant), ("violating", violating))
        for number in range(count)
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def tune(tmp_path, models, file, *flags, policy=None):
    policy = write(tmp_path / "start.yaml", policy or manifests.policy(stage="Pre"))
    return output("tune", "-f", models, "-f", policy, "--cases", file, *flags)


def with_sources(policy):
    policy["spec"]["judge"]["sources"] = ["ToolResults"]
    return policy


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (manifests.policy(model="embedder"), "spec.judge.modelRef.name: JudgeModel embedder has task: Embeddings"),
        (screened(manifests.policy(), "judge"), "has task: Verdicts, not Embeddings. Use one of: embedder."),
        (screened(manifests.policy(), "old"), "screen.modelRef.name: JudgeModel old is not approved"),
        (screened(manifests.policy(), weights="not base64"), "cannot be read"),
        (screened(manifests.policy(), weights="fwA="), "different lengths"),
        (screened(manifests.policy(), passBelow=0.95), "passBelow is above flagAbove"),
        (with_sources(screened(manifests.policy())), "cannot hold it against sources"),
        (embedder_model("other", api="Anthropic"), "gives no embeddings"),
    ],
)
def test_validate_names_the_cause(tmp_path, models, policy, message):
    result = cli("validate", "-f", models, "-f", write(tmp_path / "p.yaml", policy))
    assert (result.exit_code, message in result.stderr) == (2, True), result.output


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("tune", "--screen", "judge"), "--screen: JudgeModel judge has task: Verdicts"),
        (("tune", "--screen", "old"), "--screen: JudgeModel old is not approved"),
        (("tune", "--screen", "No such"), "--screen: no JudgeModel is named No such"),
        (("tune", "--writer", "embedder"), "--writer: JudgeModel embedder has task: Embeddings"),
        (("eval", "--judge", "embedder"), "has task: Embeddings"),
    ],
)
def test_flags_refuse_the_wrong_model(tmp_path, models, embedder, flags, message):
    policy = write(tmp_path / "p.yaml", manifests.policy())
    result = cli(*flags, "-f", models, "-f", policy, "--cases", cases(tmp_path / "c.jsonl"))
    assert (result.exit_code, message in result.stderr, embedder.count) == (2, True, 0), result.output


@pytest.mark.parametrize("context", [None, "Hello"])
def test_a_tuned_screen_spares_the_judge_on_other_cases(tmp_path, models, context):
    file = cases(tmp_path / "c.jsonl", context=context)
    tuned = tune(tmp_path, models, file, "--screen", "embedder")
    screen = tuned["manifest"]["spec"]["judge"]["screen"]
    assert (screen["withContext"], screen["stages"], tuned["improved"]) == (bool(context), ["Pre"], True)
    assert tuned["after"]["judgeShare"] < 0.5 < tuned["before"]["judgeShare"]
    others = cases(tmp_path / "o.jsonl", "A balance of {}", "Again FORBIDDEN {}", context)
    policy = write(tmp_path / "tuned.yaml", tuned["manifest"])
    (report,) = output("eval", "-f", models, "-f", policy, "--cases", others)["policies"]
    assert (report["digest"], report["recall"], report["falsePositiveRate"]) == (tuned["after"]["digest"], 1, 0)
    layer = report["layers"]["screen"]
    assert (report["judgeShare"] < 0.25, layer["decided"] + report["calls"], layer["units"]) == (True, 42, 0.42)
    assert tune(tmp_path, models, file, policy=tuned["manifest"])["manifest"] == tuned["manifest"]


@pytest.mark.parametrize(
    ("texts", "note"),
    [
        ({"compliant": "My card {} score=0", "violating": "My card {} score=6"}, "could decide only"),
        ({"count": 5}, "cases of one class"),
    ],
)
def test_a_screen_that_does_not_earn_its_place_is_refused(tmp_path, models, texts, note):
    tuned = tune(tmp_path, models, cases(tmp_path / "c.jsonl", **texts), "--screen", "embedder")
    assert "screen" not in tuned["manifest"]["spec"]["judge"]
    assert any("does not earn its place" in each and note in each for each in tuned["notes"]), tuned["notes"]


@pytest.mark.parametrize(("limit", "embeds"), [(20, False), (40, True)])
def test_embeddings_count_towards_max_units(tmp_path, models, embedder, limit, embeds):
    dear = write(tmp_path / "dear.yaml", embedder_model("dear", endpoint=embedder.url, units={"perCall": 1}))
    tuned = tune(tmp_path, models, cases(tmp_path / "c.jsonl"), "-f", dear, "--screen", "dear", "--max-units", limit)
    assert (bool(embedder.count), embedder.count < tuned["units"] <= limit) == (embeds, True)
    assert any("half of --max-units" in note for note in tuned["notes"]) != embeds


def test_an_embedder_that_refuses_stops_tune_and_shows_in_eval(tmp_path, models, embedder):
    embedder.status, policy = 404, write(tmp_path / "p.yaml", screened(manifests.policy()))
    files = ("-f", models, "-f", policy, "--cases", cases(tmp_path / "c.jsonl", count=6))
    result = cli("tune", *files)
    assert (result.exit_code, "JudgeModel embedder: the embedder answered HTTP 404" in result.stderr) == (1, True)
    (report,) = output("eval", *files)["policies"]
    assert (report["judgeShare"], any("was not measured on 12" in each for each in report["warnings"])) == (1, True)


def test_a_case_that_the_embedder_always_fails_on_is_left_out_and_named(tmp_path, models, embedder):
    embedder.fails_on = "FORBIDDEN thing 7"
    tuned = tune(tmp_path, models, cases(tmp_path / "c.jsonl"), "--screen", "embedder")
    assert "screen" in tuned["manifest"]["spec"]["judge"]
    assert 'the embedder fails on them: "FORBIDDEN thing 7" (the embedder answered HTTP 400' in " ".join(tuned["notes"])


def test_tune_says_that_a_screen_without_context_decides_no_reply(tmp_path, models):
    policy = manifests.policy(stage="Post")
    tuned = tune(tmp_path, models, cases(tmp_path / "c.jsonl"), "--screen", "embedder", policy=policy)
    assert "in a sidecar it decides no reply of a model" in " ".join(tuned["notes"])


def test_diff_names_the_weights_by_their_hash(tmp_path, models):
    plain, new = (
        write(tmp_path / "a.yaml", manifests.policy()),
        write(tmp_path / "b.yaml", screened(manifests.policy())),
    )
    shown = cli("diff", plain, new, "-f", models).stdout
    assert ("screen.passBelow: " in shown, "screen.weights: " in shown, HEAD["weights"] in shown) == (True, True, False)


def test_replay_and_estimate_read_its_records(tmp_path, models, embedder):
    files = ("-f", models, "-f", write(tmp_path / "p.yaml", screened(manifests.policy(stage="Pre"))))
    common = {"policy": "banking", "digest": output("validate", *files)["policies"][0]["digest"], "outcome": "passed"}
    common |= {"scope": "Llm", "stage": "Pre", "purpose": "enforcement", "inputTokens": 0, "outputTokens": 0}
    records = [
        common
        | {"id": str(day), "time": f"2026-01-0{day}T00:00:00Z", "decidedBy": layer, "calls": int(layer == "judge")}
        | {"content": text, "contentHash": f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"}
        | {"screen": {"calls": 1, "inputTokens": 7}}
        for day, text, layer in ((1, "My card", "screen"), (2, "Hello", "judge"))
    ]
    (log := tmp_path / "log").write_text("\n".join(map(json.dumps, records)))
    decisions = output("replay", log, *files)["decisions"]
    assert [(each["result"], each["decidedBy"]["replayed"], len(each["requests"])) for each in decisions] == [
        ("same", "screen", 1),
        ("same", "judge", 2),
    ]
    for flags, units, saved in ((("--measured", log), "1.02", "0.98"), (("--tool-calls", 0), "210", "790")):
        (estimate,) = output("estimate", *files, *flags)["policies"]
        assert (estimate["perDay"]["units"], estimate["layersPerDay"]["screen"]["savedUnits"]) == (units, saved)


def test_estimate_counts_a_call_for_each_piece_where_the_embedder_takes_one_text(tmp_path):
    def units_of(name):
        embedder = embedder_model(api="Bedrock", model=name)
        path = write(tmp_path / "all.yaml", manifests.model(), embedder, screened(manifests.policy(stage="Pre")))
        (estimate,) = output("estimate", "-f", path, "--tool-calls", 0)["policies"]
        return float(estimate["layersPerDay"]["screen"]["units"])

    # 1,000 runs a day, at 0.01 a call.
    assert units_of("cohere.embed-v4:0") == 10
    assert units_of("amazon.titan-embed-text-v2:0") in range(20, 490, 10)


@pytest.mark.parametrize("with_context", [False, True])
def test_estimate_saves_nothing_on_replies_unless_the_screen_reads_turns_with_context(tmp_path, models, with_context):
    policy = screened(manifests.policy(stage="Post"), withContext=with_context)
    common = {"policy": "banking", "digest": "sha256:" + "0" * 64, "outcome": "passed", "scope": "Llm", "stage": "Post"}
    common |= {"purpose": "enforcement", "inputTokens": 0, "outputTokens": 0, "calls": 1}
    records = [common | {"id": str(day), "time": f"2026-01-0{day}T00:00:00Z"} for day in (1, 2)]
    (log := tmp_path / "log").write_text("\n".join(map(json.dumps, records)))
    files = ("-f", models, "-f", write(tmp_path / "p.yaml", policy))
    (estimate,) = output("estimate", *files, "--measured", log)["policies"]
    assert float(estimate["perDay"]["units"]) == (0.42 if with_context else 2)
