import json

from benchmarks import quality
from tests.support.scripted_embedder import ScriptedEmbedder
from tests.support.scripted_judge import ScriptedJudge


def test_quality_tunes_on_one_file_and_holds_the_other_against_the_targets(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for file, violating in (("sms-spam-tune.jsonl", [5] * 6), ("sms-spam.jsonl", [5, 1])):
        scores = [(3, "compliant")] * 6 + [(score, "violating") for score in violating]
        cases = [{"content": f"{n}: score={score}", "expected": label} for n, (score, label) in enumerate(scores)]
        (tmp_path / file).write_text("\n".join(map(json.dumps, cases)))
    with ScriptedJudge() as judge:
        recall, false_positives, *_ = quality.measure(["sms-spam"], tmp_path, judge.url)
    assert (recall.median, recall.missed) == (0.5, True)
    assert (false_positives.median, false_positives.missed) == (0, False)


def test_a_screen_is_measured_beside_the_judge_alone(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    for file, numbers in (("sms-spam-tune.jsonl", range(21)), ("sms-spam.jsonl", range(30, 40))):
        labels = (("About my card", "compliant"), ("Something FORBIDDEN", "violating"))
        cases = [{"content": f"{text} {n}", "expected": label} for n in numbers for text, label in labels]
        (tmp_path / file).write_text("\n".join(map(json.dumps, cases)))
    with ScriptedEmbedder() as server:
        rows = quality.measure(["screen-sms-spam"], tmp_path, server.url)
    assert [row.measure for row in rows if row.missed and "faster" not in row.measure] == []
    assert len(rows) == 9


def test_quality_measures_the_committed_policies(tmp_path):
    cases = [
        {"content": "score=0", "expected": "compliant", "tags": ["follow-up"], "sources": ["A passage."]},
        {"content": "score=6", "expected": "violating"},
    ]
    for file in (*quality.FILES["example"], *quality.FILES["grounding"]):
        (tmp_path / file).write_text("\n".join(map(json.dumps, cases)))
    with ScriptedJudge() as judge:
        rows = quality.measure(["example", "grounding", "long-messages"], tmp_path, judge.url)
        asked = {call["text"] for call in judge.calls}
    assert {"the example: follow-ups blocked", "grounding: AUC"} <= {row.measure for row in rows}
    assert sum(row.measure.startswith("the example on both") for row in rows) == 2
    assert not any(row.missed for row in rows)
    assert asked >= set(quality.STRAYS)
