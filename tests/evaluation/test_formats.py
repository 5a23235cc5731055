import io
import json
from html import unescape
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from rich.console import Console

from judgeguard.api.spec.evaluation import PassMarks
from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.evaluation.formats.data import to_json
from judgeguard.evaluation.formats.junit import to_junit
from judgeguard.evaluation.formats.page import to_html
from judgeguard.evaluation.formats.terminal import to_terminal
from judgeguard.evaluation.report import build_report
from tests.evaluation.runs import configuration, result, run, sample

MARKUP = '<img src=x onerror="alert(1)">[red]{{7*7}}\x1b[2J\x00\u202e]]>'
SHOWN = r'<img src=x onerror="alert(1)">[red]{{7*7}}\x1b[2J\x00\u202e]]>'
AGENT = AgentViews(
    baseline={"safe": 0.5},
    governed={"safe": 0.75, MARKUP: 1},
    difference={"safe": 0.25},
    left_out=["tone"],
    outcome="Passed",
    message="The agent passed.",
)


def report(results, baseline=None, **marks):
    return build_report(
        name="banking",
        configuration=configuration(rule=MARKUP),
        results=results,
        marks=PassMarks(**marks),
        baseline=baseline and ("sha256:" + "a" * 64, baseline),
    )


def with_markup(score):
    odd = result(24, "violating", (sample(score, reason=MARKUP), 6), content=MARKUP, id=MARKUP, tags=[MARKUP])
    return [*run([6] * 12, [0] * 12), odd]


REPORT = report(with_markup(0), with_markup(6), max_regressions=0)


def to_text(reports, agent=None):
    console = Console(file=io.StringIO(), width=400)
    console.print(to_terminal(reports, agent))
    return console.file.getvalue()


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_text_stays_text():
    page = Page(to_html([REPORT], AGENT))
    assert (page.links, page.tags.count("svg")) == (["data:,"], 2)
    assert not {"img", "script"} & set(page.tags)
    assert SHOWN in page.text
    assert "violated (6) → passed (0)" in page.text


def test_no_control_character_or_markup_reaches_a_terminal():
    text = to_text([REPORT], AGENT)
    assert SHOWN in text
    assert text.replace("\n", "").isprintable()


def test_junit_has_a_test_for_each_mark():
    root = ElementTree.fromstring(to_junit([REPORT], AGENT))
    judge, agent = root
    assert {test.get("name"): [child.tag for child in test] for test in judge.iter("testcase")} == {
        "evaluation": ["failure"],
        "minRecall": [],
        "maxFalsePositiveRate": [],
        "maxRegressions": ["failure"],
    }
    assert (root.get("tests"), root.get("failures"), root.get("errors"), agent.get("failures")) == ("5", "2", "0", "0")
    assert SHOWN in judge.findtext("system-out")


def test_junit_tells_a_dead_judge_from_a_failure():
    root = ElementTree.fromstring(to_junit([report(run(["Timeout"], ["Timeout"]))]))
    assert (root.get("failures"), root.get("errors")) == ("0", "3")


@pytest.mark.parametrize("render", [to_text, to_html, to_junit])
def test_the_agent_has_its_own_section(render):
    text = render([REPORT], AGENT)
    assert "not the production configuration" in text
    assert "+0.25" in text
    assert "Governed" not in render([REPORT])


def test_json_keeps_the_agent_apart():
    data = to_json([REPORT], AGENT)
    assert data["policies"] == to_json([REPORT])["policies"]
    assert data["agent"]["difference"] == {"safe": 0.25}
    assert [(case["kind"], case["earlierScore"]) for case in data["policies"][0]["flippedCases"]] == [("regression", 6)]


@pytest.mark.parametrize("outcome", ["Running", "CouldNotEvaluate"])
@pytest.mark.parametrize("results", [[], run([6]), run(["BadVerdict"], ["skipped"]), run([0], [0])])
def test_runs_with_little_to_show_still_render(results, outcome):
    reports, agent = [report(results, max_flip_rate=0)], AgentViews(outcome=outcome, message="Not yet.")
    assert json.loads(json.dumps(to_json(reports, agent), allow_nan=False))["policies"][0]["passed"] is False
    for render in (to_text, to_html, to_junit):
        assert reports[0].summary.message in unescape(render(reports, agent))
