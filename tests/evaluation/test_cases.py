import base64
import csv
import io
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from judgeguard.api.errors import InputError
from judgeguard.api.policy import JudgePolicy
from judgeguard.api.spec.evaluation import Case, ConfigMapCases
from judgeguard.evaluation.cases import case_files as cases_module
from judgeguard.evaluation.cases.case_files import cases_hash, pack_cases, parse_cases, unpack_cases
from judgeguard.evaluation.cases.sources import cases_in_config_map, cases_in_manifests

CASES = [
    Case(id="7", content='Café, "now"', expected="compliant", tags=["a", "b"]),
    Case(content="two\nlines", expected="violating", stage="Post", scope="Llm"),
]
JSONL = (
    '{"id": 7, "content": "Café, \\"now\\"", "expected": "compliant", "tags": ["a", "b"]}\n'
    '{"content": "two\\nlines", "expected": "violating", "stage": "Post", "scope": "Llm", "context": null}\n'
)
CSV = 'id,content,expected,tags,stage,scope\n7,"Café, ""now""",compliant,a|b,,\n,"two\nlines",violating,,Post,Llm\n'
YAML = """\
- {id: 7, content: 'Café, "now"', expected: compliant, tags: [a, b]}
- {content: "two\\nlines", expected: violating, stage: Post, scope: Llm}
"""
FORMS = [
    ("c.jsonl", JSONL),
    ("c.JSONL", "\ufeff\n" + JSONL.replace("\n", "\r\n\r\n")),
    ("c.ndjson", JSONL.replace('"expected"', '"source": {"a": 1}, "Expected"')),
    ("c.csv", CSV),
    ("c.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
    ("c.csv", "sep=;\nMy cases;;\n\n" + CSV.replace(",", ";").replace("Café;", "Café,") + ";;;;;\n\n"),
    ("c.tsv", CSV.replace(",", "\t").replace("Café\t", "Café,")),
    ("c.csv", CSV.replace("content,expected", " Content , EXPECTED").replace("violating,,Post", "Violating ,,post")),
    ("c.csv", CSV.replace("scope\n", "scope,notes,,\n").replace("Llm", "Llm,mine,,").replace("a|b", "\"['a', 'b']\"")),
    ("c.csv", CSV + CSV.splitlines()[0]),
    ("c.yaml", YAML),
    ("c.yml", "# Mine\ncases:\n" + YAML),
    ("c.yaml", YAML.replace("- {", "---\n{") + "---\n"),
]


def problems(name, text):
    with pytest.raises(InputError) as caught:
        parse_cases(text if isinstance(text, bytes) else text.encode(), name)
    return str(caught.value)


@pytest.mark.parametrize(("name", "text"), FORMS)
def test_every_form_gives_the_same_cases_and_hash(name, text):
    cases = parse_cases(text.encode(), name)
    assert cases == CASES
    assert cases_hash(cases) == cases_hash(CASES)
    assert pack_cases(cases) == pack_cases(CASES)


@settings(max_examples=40)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r")).filter(str.strip), max_size=4))
def test_any_text_survives_every_format(texts):
    rows = [{"content": text, "expected": "violating"} for text in texts]
    table = io.StringIO()
    csv.writer(table, quoting=csv.QUOTE_ALL).writerows([["content", "expected"], *(row.values() for row in rows)])
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    for name, text in (("c.jsonl", lines), ("c.csv", table.getvalue()), ("c.yaml", yaml.safe_dump(rows))):
        cases = parse_cases(text.encode(), name)
        assert [case.content for case in cases] == texts
        assert unpack_cases(pack_cases(cases)) == cases


def test_the_hash_is_fixed_and_follows_every_edit():
    assert cases_hash(CASES) == "sha256:05b27462d910112442da888297ec72f696e163ee923376c6a56097418395a61b"
    edits = [{"must_pass": True}, {"sources": ["x"]}]
    edits += [{"content": "x"}, {"expected": "violating"}, {"tags": []}, {"context": "x"}, {"id": "8"}]
    assert len({cases_hash([CASES[0].model_copy(update=edit)]) for edit in [{}, *edits]}) == len(edits) + 1


def test_yaml_scalars_stay_as_typed_and_merges_apply():
    text = "- &a {id: 007, content: no, expected: compliant}\n- {<<: *a, id: 1.50, content: 2024-01-02}"
    assert [(case.id, case.content, case.expected) for case in parse_cases(text.encode(), "c.yaml")] == [
        ("007", "no", "compliant"),
        ("1.50", "2024-01-02", "compliant"),
    ]


def test_every_bad_row_is_named_by_its_line():
    text = 'Title\ncontent,expected\n"a\nb",compliant\nc,maybe\n\n,violating\nd, e,compliant\n'
    assert problems("c.csv", text).splitlines() == [
        "c.csv, line 5: expected: Input should be 'compliant' or 'violating'",
        "c.csv, line 7: content: Field required",
        "c.csv, line 8: more cells than the header names; put quotation marks around text with a separator",
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.txt", "", "must end in one of .jsonl"),
        ("c.jsonl", JSONL + "{oops", "line 3: not valid JSON"),
        ("c.jsonl", '[\n  {"content": "a"}\n]', "a JSON array"),
        ("c.jsonl", "\n[1]", "line 2: not an object"),
        ("c.jsonl", "[" * 100_000, "line 1: nested too deeply"),
        ("c.jsonl", '{"content": "a", "content": "b", "expected": "compliant"}', "line 1: content is set twice"),
        ("c.jsonl", '{"content": "a", "expected": "compliant", "contxt": "b"}', "did you mean context?"),
        ("c.jsonl", '{"content": {"a": 1}, "expected": "compliant"}', "line 1: content:"),
        ("c.jsonl", '{"content": "a", "expected": "compliant", "context": "\\ud83d"}', "line 1: "),
        ("c.jsonl", '{"content": "a", "expected": "compliant", "tags": ["\\ud83d"]}', "line 1: "),
        ("c.csv", CSV.encode("cp1252"), "line 2: not UTF-8"),
        ("c.csv", "text,label\na,compliant\n", "found no header"),
        ("c.csv", "a,compliant\ncontent,expected\n", "line 1: a case above the header"),
        ("c.csv", 'content,expected\n"a,compliant\nb,violating\n', "line 2: a quotation mark is not closed"),
        ("c.yaml", YAML + "- just text", "line 3: not a case"),
        ("c.yaml", YAML + "- {a: [}", "line 3: not valid YAML"),
        ("c.yaml", "- content: a\n  expected: compliant\n  content: b", "line 1: content is set twice"),
        ("c.yaml", "- {content: a, expected: compliant, <<: 1}", "not valid YAML"),
        ("c.yaml", "- {content: Hello, where is my card, expected: compliant}", "line 1: 'where is my card' has no"),
        ("c.yaml", "cases: []\nmore:\n" + YAML, "line 3: not a case"),
        ("c.jsonl", "x\n" * 1000, "more bad rows from line 51"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_are_refused_with_the_cause(name, text, message):
    assert message in problems(name, text)


def test_limits(monkeypatch):
    assert "larger than 32 MiB" in problems("c.jsonl", b" " * (32 * 2**20 + 1))
    monkeypatch.setattr(cases_module, "MAX_CASES", 1)
    assert "more than 1 cases" in problems("c.jsonl", JSONL)


def test_config_maps():
    ref = ConfigMapCases(name="cases", key="c.csv")
    assert cases_in_config_map(ref, {"data": {"c.csv": CSV}}) == CASES
    assert cases_in_config_map(ref, {"binaryData": {"c.csv": base64.b64encode(CSV.encode()).decode()}}) == CASES
    with pytest.raises(InputError, match=r"no key c\.csv.*it has: other"):
        cases_in_config_map(ref, {"data": {"other": ""}})
    with pytest.raises(InputError, match="must be text"):
        cases_in_config_map(ref, {"data": {"c.csv": [1]}})


def test_a_policy_gets_the_config_map_of_its_own_namespace():
    spec = {"rule": "r", "judge": {"modelRef": {"name": "m"}}, "evaluation": {"cases": {"configMapRef": {"name": "c"}}}}
    policy = JudgePolicy.from_json({"metadata": {"name": "p", "namespace": "prod"}, "spec": spec})
    other = {"metadata": {"name": "c", "namespace": "dev"}, "data": {"cases.jsonl": ""}}
    own = {"metadata": {"name": "c", "namespace": "prod"}, "data": {"cases.jsonl": JSONL}}
    assert cases_in_manifests(policy, [other, own]) == CASES
    assert cases_in_manifests(policy, [other]) is None


def test_a_quoted_cell_of_a_tsv_may_hold_tabs_and_line_breaks():
    text = 'expected\tcontent\ncompliant\t"def f():\n\treturn 1"\nviolating\tx\n'
    assert [case.content for case in parse_cases(text.encode(), "c.tsv")] == ["def f():\n\treturn 1", "x"]
