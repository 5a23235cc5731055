import json

from benchmarks import quality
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
