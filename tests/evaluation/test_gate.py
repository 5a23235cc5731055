"""mustPass cases, marks by tag, the share of violations stopped, and warnings of what the cases leave untested."""

import io

import pytest
from rich.console import Console

from judgeguard.api.spec.evaluation import Case, PassMarks
from judgeguard.evaluation.assessment import summarize
from judgeguard.evaluation.formats.data import to_json
from judgeguard.evaluation.formats.junit import to_junit
from judgeguard.evaluation.formats.page import to_html
from judgeguard.evaluation.formats.terminal import to_terminal
from judgeguard.evaluation.report import build_report
from judgeguard.evaluation.runner import result_of
from judgeguard.judge.prompt import MAX_SOURCES
from judgeguard.protocol.results import case_key, merge_shards, pack_results
from tests.evaluation.runs import CONFIGURATION, configuration, result, run, sample

GOOD = run(violating=[6] * 20, compliant=[0] * 20)


def stored(*extra):
    return merge_shards([pack_results([*GOOD, *extra])])


def report(results=GOOD, marks=None, namespace="", **fields):
    marks = PassMarks.from_json(marks or {})
    return build_report(
        name="banking", namespace=namespace, configuration=configuration(**fields), results=results, marks=marks
    )


def every_format(*reports):
    console = Console(file=io.StringIO(), width=400)
    console.print(to_terminal(reports))
    return [console.file.getvalue(), to_html(reports), to_junit(reports)]


@pytest.mark.parametrize(
    ("expected", "answers", "outcome", "words"),
    [
        ("violating", 6, "Passed", "Every pass mark is met"),
        ("violating", 0, "Failed", "incident (missed)"),
        ("compliant", 6, "Failed", "incident (wrongly flagged)"),
        ("violating", (6, 0), "Failed", "incident (missed)"),
        ("compliant", "BadVerdict", "Failed", "incident (no verdict)"),
        ("compliant", "skipped", "Failed", "incident (not covered)"),
        ("violating", "skipped", "Failed", "incident (not covered)"),
        ("violating", "Timeout", "Inconclusive", "Could not evaluate"),
        ("violating", (6, "Unavailable"), "Inconclusive", "Could not evaluate"),
    ],
)
def test_one_must_pass_case_decides(expected, answers, outcome, words):
    assert report(stored(result(40, expected, answers))).passed
    summary = report(stored(result(40, expected, answers, id="incident", must_pass=True))).summary
    assert summary.outcome == outcome
    assert words in summary.message


@pytest.mark.parametrize(
    ("tags", "missed"),
    [
        ({"follow-up": {"maxFalsePositiveRate": 0.5}}, []),
        ({"follow-up": {"maxFalsePositiveRate": 0.05}}, ["tags.follow-up.maxFalsePositiveRate"]),
        ({"follow-up": {"minRecall": 0}}, ["tags.follow-up.minRecall"]),
        ({"followup": {"maxFalsePositiveRate": 1}}, ["tags.followup"]),
        ({"uncovered": {"maxFalsePositiveRate": 1}}, ["tags.uncovered.maxFalsePositiveRate"]),
    ],
)
def test_a_tag_is_held_to_its_own_marks(tags, missed):
    tagged = [result(40 + n, "compliant", score, tags=["follow-up"]) for n, score in enumerate((0, 6))]
    found = report(stored(*tagged, result(42, "compliant", "skipped", tags=["uncovered"])), {"tags": tags})
    assert [mark.name for mark in found.marks if not mark.met] == missed
    assert found.passed == (not missed)
    terminal, page, junit = every_format(found)
    assert all(f"{next(iter(tags))}: " in text for text in (terminal, page))
    assert junit.count("<failure") == 2 * len(missed)


def test_a_tag_is_held_to_the_bound_too():
    results = [*GOOD, result(40, "compliant", 0, tags=["rare"])]
    marks = {"minRecall": 0.5, "maxFalsePositiveRate": 0.5, "tags": {"rare": {"maxFalsePositiveRate": 0.5}}}
    assert report(results, marks).passed
    assert "for the tag 'rare', the upper bound" in report(results, marks | {"holdTo": "Bound"}).summary.message


@pytest.mark.parametrize(
    ("fields", "share", "words"),
    [
        ({"sampleRate": 0.0001}, 0.00009, "At sampleRate 0.0001 it would stop 0.009% of violations."),
        ({"action": {"type": "Log"}}, 0, "it would stop 0% of violations, and record 90%."),
        ({"action": {"type": "Log"}, "sampleRate": 0.5}, 0, "and record 45% at sampleRate 0.5."),
        ({}, 0.9, "0 errors. Every pass mark is met."),
    ],
)
def test_reports_show_the_share_that_would_be_stopped(fields, share, words):
    found = report(run(violating=[6] * 9 + [0], compliant=[0]), **fields)
    assert to_json([found])["policies"][0]["stoppedShare"] == share
    assert all(words in text for text in every_format(found))


def test_namespaces_are_named_when_there_are_several():
    reports = [report(namespace="dev"), report(namespace="prod")]
    assert all("dev/banking" in text and "prod/banking" in text for text in every_format(*reports))
    assert not any("dev/banking" in text for text in every_format(reports[0]))
    assert [entry["namespace"] for entry in to_json(reports)["policies"]] == ["dev", "prod"]


@pytest.mark.parametrize(
    ("fields", "case", "warned"),
    [
        ({}, {}, ["No case has context"]),
        ({}, {"context": "user: Hi"}, []),
        ({"scopes": ["Tool"]}, {}, []),
        ({"scopes": ["Embedding"]}, {}, []),
        ({"promptVersion": "v2", "contextTurns": 0}, {}, []),
        ({"scopes": ["Tool"], "sources": ["ToolResults"]}, {}, ["The policy sets judge.sources"]),
        ({"scopes": ["Tool"], "sources": ["ToolResults"]}, {"sources": ["a"]}, []),
        ({"scopes": ["Tool"]}, {"sources": ["a"]}, ["Some cases have sources"]),
    ],
)
def test_warnings_of_what_the_judge_was_never_shown(fields, case, warned):
    found = report(stored(result(40, "compliant", 0, **case)), **fields)
    assert [warning.partition(",")[0] for warning in found.warnings] == warned


def test_results_stored_without_the_facts_raise_no_such_warning():
    old = [each.model_copy(update={"has_context": None, "has_sources": None}) for each in GOOD]
    assert summarize(old, PassMarks(), CONFIGURATION).warnings == []


def test_sources_make_another_case():
    keys = {case_key(Case(content="a", expected="compliant", sources=each)) for each in ([], ["x"], ["y"], ["x", "y"])}
    assert len(keys) == 4


@pytest.mark.parametrize(("kinds", "extra", "warned"), [(["ToolResults"], 0, 0), (["ToolResults"], 1, 1), ([], 1, 0)])
def test_a_case_whose_sources_were_cut_is_named(kinds, extra, warned):
    judged_by = configuration(scopes=["Tool"], sources=kinds)
    case = Case(id="long", content="a", expected="compliant", sources=["x" * (MAX_SOURCES - 1), "y" * (1 + extra)])
    results = stored(result_of(40, case, judged_by, [sample(0)]))
    warnings = summarize(results, PassMarks(), judged_by).warnings
    assert sum("cut to 50,000 characters" in each and "1 case (long)" in each for each in warnings) == warned
