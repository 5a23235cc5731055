"""JUnit XML: a suite for each policy, and a test for each pass mark.

Cases are not tests, since a run may pass with some of them wrong, and CI would then show a good build as
failed. The wrong ones are in the suite's output.
"""

from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from judgeguard.api.status.agent_evaluation import AgentViews
from judgeguard.evaluation.formats import tables
from judgeguard.evaluation.formats.text import one_line, printable
from judgeguard.evaluation.report import PolicyReport

MAX_CASES = 200
_ELEMENTS = {"Failed": "failure", "Inconclusive": "error", "Running": "error"}


def to_junit(reports: Sequence[PolicyReport], agent: AgentViews | None = None) -> str:
    root = Element("testsuites", name="judgeguard")
    compared = tables.judges_tables(reports)
    for report in reports:
        label = tables.label(report, reports)
        root.append(_policy_suite(report, f"{label} ({report.judge_name})" if label in compared else label))
    if agent:
        root.append(_agent_suite(agent))
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return printable(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n')


def _policy_suite(report: PolicyReport, title: str) -> Element:
    suite = Element("testsuite", name=title)
    properties = SubElement(suite, "properties")
    for name, value in (("digest", report.configuration.digest), ("judge", report.judge_name)):
        SubElement(properties, "property", name=name, value=value)
    outcome = report.summary.outcome
    _test(suite, "evaluation", outcome, report.summary.message)
    for mark in report.marks:
        _test(suite, mark.name, "Passed" if mark.met else outcome, mark.message)
    cases = [
        f"{tables.finding(note)}: {note.content} [{note.reason or note.error or 'no reason'}]"
        for note in [*report.flipped, *report.wrong][:MAX_CASES]
    ]
    SubElement(suite, "system-out").text = "\n".join(map(one_line, [report.summary.message, *report.warnings, *cases]))
    return suite


def _agent_suite(agent: AgentViews) -> Element:
    section = tables.agent_section(agent)
    suite = Element("testsuite", name="agent evaluation")
    _test(suite, "baseline and governed", section.outcome, section.lines[0])
    rows = map("\t".join, [section.table.columns, *section.table.rows])
    SubElement(suite, "system-out").text = "\n".join([*section.lines, *section.warnings, *rows])
    return suite


def _test(suite: Element, name: str, outcome: str, message: str) -> None:
    test = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    if outcome in _ELEMENTS:
        SubElement(test, _ELEMENTS[outcome], message=message).text = message
