"""Fuzzes the reading of a file of cases. harness.py says how to run it.

The first byte chooses the format. It must hold that only InputError is raised, that it names the file and can be
printed, and that cases which are accepted keep their hash when they are packed for a Job or written as JSON Lines.
"""

import atheris
import harness

with atheris.instrument_imports(include=["judgeguard.evaluation", "judgeguard.documents", "yaml"]):
    from judgeguard.evaluation.cases.case_files import cases_hash, pack_cases, parse_cases, unpack_cases

from judgeguard.api.errors import InputError

NAMES = ["cases.jsonl", "cases.csv", "cases.yaml"]
SEEDS = [
    b'\0{"content": "a", "expected": "Compliant", "id": 7, "tags": ["x"], "context": "c", "tool": "t"}\n',
    b'\0{"content": "b", "expected": "violating", "stage": "pre", "scope": "Tool", "tags": "x, y"}\r\n\n',
    b'\1Title\ncontent,expected,tags,id\n"a, ""b""\nc",compliant,"[\'x\', \'y\']",1\n',
    b"\1\xef\xbb\xbfContent;Expected;notes;\r\na;violating;;\r\n",
    b'\2- &a {content: "a", expected: compliant, tags: [x]}\n- <<: *a\n  content: |\n    b\n',
    b"\2title: t\ncases:\n  - content: no\n    expected: violating\n---\ncontent: c\nexpected: compliant\n",
]


def target(data):
    name = NAMES[data[0] % len(NAMES) if data else 0]
    try:
        cases = parse_cases(data[1:], name)
    except InputError as error:
        assert str(error).encode().startswith(name.encode())
        return
    assert unpack_cases(pack_cases(cases)) == cases
    lines = "".join(case.model_dump_json(exclude_defaults=True) + "\n" for case in cases)
    assert len(again := parse_cases(lines.encode(), NAMES[0])) == len(cases)
    assert cases_hash(again) == cases_hash(cases)


if __name__ == "__main__":
    words = ["content", "expected", "tags", "cases: ", "<<: ", "&a ", "*a", "? ", "!!binary ", "---\n", "\r", "\u2028"]
    words += ["\\U99999999", "%YAML ", "!!int ", "!!float ", "!!set ", "!!bool ", "{<<: 1}"]
    harness.run(target, SEEDS, words + harness.JSON_WORDS)
