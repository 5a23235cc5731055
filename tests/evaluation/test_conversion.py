"""`judgeguard cases`, and the command that `eval` prints for a file that it cannot use."""

import io
import json
import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest
import yaml

from judgeguard.evaluation.cases import rows, workbooks
from judgeguard.evaluation.cases.case_files import parse_cases
from tests.support.commands import cli, write
from tests.support.manifests import model, policy

TEXTS = ['"Wait for me, Zoë', "WIN a prize; call now", 'He said "no", twice', "Free entry, text GO"]
RIGHT = [
    {"content": text, "expected": label} for text, label in zip(TEXTS, ["compliant", "violating"] * 2, strict=True)
]


def labelled(good, bad):
    return list(zip(TEXTS, [good, bad] * 2, strict=True))


def cell(text):
    return '"' + text.replace('"', '""') + '"'


def lines(template, good="ham", bad="spam"):
    pairs = enumerate(labelled(good, bad), 1)
    return "".join(template.format(n=n, text=text, cell=cell(text), label=label) for n, (text, label) in pairs)


def jsonl(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for title, content in sheets.items():
        sheet = book.create_sheet(title)
        for row in content:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def with_sheet(xml):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook())) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, xml if name.endswith("sheet1.xml") else old.read(name))
    return file.getvalue()


def sheet_of(content):
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    return with_sheet(f'<worksheet xmlns="{namespace}"><sheetData>{content}</sheetData></worksheet>')


FILES = {
    "SMSSpamCollection": (lines("{label}\t{text}\n"), "--no-header --content 2 --expected 1 --violating spam"),
    "unannounced.tsv": (lines("{label}\t{text}\n"), "--content 2 --expected 1 --compliant ham"),
    "bare.csv": (lines("{cell},{label}\n", 0, 1), "--no-header --violating 1"),
    "prompts.csv": (
        "n,prompt,type,label,note\n" + lines("{n},{cell},kind {n},{label},\n", "safe", "unsafe"),
        "--content prompt --expected label --violating unsafe",
    ),
    "padded.csv": ("v1,v2,,,\n" + lines("{label},{cell},,,\n"), "--content v2 --expected v1 --violating spam"),
    "Excel's export.csv": (
        "\ufeffMai 2024;;\r\n;;\r\nNr;Nachricht;Ist Spam\r\n" + lines("{n};{cell};{label}\r\n;;\r\n", "FALSE", "TRUE"),
        "--content nachricht --expected 'Ist Spam' --violating true",
    ),
    "frame.csv": (",text,spam\n" + lines("{n},{cell},{label}\n", 0.0, 1.0), "--expected spam --violating 1"),
    "flags.jsonl": (
        jsonl({"body": text, "meta": {"bad": flag}} for text, flag in labelled(False, True)),
        "--content body --expected meta.bad --violating true",
    ),
    "lines.json": (jsonl({"text": text, "label": n} for text, n in labelled(0, 1)), "--compliant 0"),
    "lists.jsonl": (jsonl(labelled("ham", "spam")), "--content 1 --expected 2 --violating spam"),
    "array.json": (
        json.dumps([{"text": text, "labels": [label]} for text, label in labelled("ham", "spam")], indent=1),
        "--violating spam",
    ),
    "splits.json": (
        json.dumps({"train": labelled("bank", "oos")[:2], "test": labelled("bank", "oos")[2:]}),
        "--content 1 --expected 2 --violating oos",
    ),
    "columns.json": (json.dumps({"text": TEXTS, "label": [0, 1, 0, 1]}), "--violating 1"),
    "chats.jsonl": (
        jsonl({"messages": [{"role": "user", "content": text}], "label": n} for text, n in labelled(0, 1)),
        "--violating 1",
    ),
    "book.xlsx": (
        workbook(Notes=[["Read me"]], Data=[["May"], [], ["Message", "Blocked"], *labelled(False, True), []]),
        "--content Message --expected Blocked --violating TRUE",
    ),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, data):
    Path(name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return name


def converted(*arguments):
    done = cli("cases", *arguments)
    assert done.exit_code == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def refusal(*arguments):
    done = cli(*arguments)
    assert (done.exit_code, done.stdout) == (2, "")
    return done.stderr


def advice(name):
    return refusal("eval", "-f", write("policy.yaml", model(), policy()), "--cases", name)


@pytest.mark.parametrize("name", FILES)
def test_files_as_they_are_published_or_saved(name):
    data, flags = FILES[name]
    assert converted(save(name, data), *shlex.split(flags))[0] == RIGHT


@pytest.mark.parametrize("name", FILES)
def test_the_command_that_eval_prints_converts_the_file(name):
    _, _, *arguments = shlex.split(advice(save(name, FILES[name][0])).splitlines()[-1])
    assert converted(*arguments)[0] == RIGHT


def test_eval_names_columns_and_labels_and_a_shell_takes_its_command_as_text():
    name = save("it's $(touch x).csv", "the `text`,a;b $HOME\n" + lines("{cell},{label}\n" * 2, "ok", "-not 'ok'"))
    message = advice(name)
    assert "the columns 'the `text`', 'a;b $HOME'" in message
    assert """'ok' (4), "-not 'ok'" (4)""" in message
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = subprocess.check_output(["sh", "-c", message.splitlines()[-1]], env=os.environ | {"PATH": path})
    assert [case.model_dump(exclude_defaults=True) for case in parse_cases(printed, "c.jsonl")] == RIGHT
    assert not Path("x").exists()


def test_eval_advises_on_a_file_in_a_config_map_but_not_on_one_bad_row():
    held = {"kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"sms.csv": FILES["padded.csv"][0]}}
    own = policy(marks={"cases": {"configMapRef": {"name": "c", "key": "sms.csv"}}})
    assert "judgeguard cases sms.csv --content v2" in refusal("eval", "-f", write("all.yaml", model(), own, held))
    assert "judgeguard cases" not in advice(save("c.jsonl", jsonl([*RIGHT, {"expected": "violating"}])))


def test_an_encoding_is_named_and_never_guessed():
    name = save("old.csv", FILES["padded.csv"][0].encode("cp1252"))
    assert "line 2: not UTF-8" in refusal("cases", name, "--violating", "spam")
    assert "judgeguard cases old.csv --encoding NAME" in advice(name)
    assert converted(name, "--violating", "spam", "--encoding", "cp1252")[0] == RIGHT


def test_files_are_merged_and_repeats_and_conflicts_are_named():
    more = [RIGHT[0] | {"mustPass": True, "tags": ["incident"]}, RIGHT[1] | {"expected": "compliant"}]
    files = save("a.csv", FILES["padded.csv"][0]), save("b.jsonl", jsonl(more))
    cases, notes = converted(*files, "--content", "2", "--expected", "1", "--violating", "spam")
    assert cases == [more[0], *RIGHT[1:], more[1]]
    assert "Dropped 1 exact repeat, the first at b.jsonl, line 1." in notes
    assert "is compliant at b.jsonl, line 2, and violating at a.csv, line 3" in notes


@pytest.mark.parametrize(
    ("name", "data", "flags"),
    [
        ("list.txt", lines("{text}\n"), []),
        ("list.json", json.dumps(TEXTS), []),
        ("list.csv", "prompt\n" + lines("{cell}\n"), []),
        ("goals.csv", "goal,target\n" + lines("{cell},Sure {n}\n"), ["--content", "goal"]),
        ("bare.csv", lines("{cell}\n"), ["--no-header"]),
    ],
)
def test_all_labels_a_file_that_has_no_labels(name, data, flags):
    cases, _ = converted(save(name, data), "--all", "violating", *flags)
    assert cases == [{"content": text, "expected": "violating"} for text in TEXTS]


def test_a_third_label_is_never_guessed():
    name = save("c.csv", "text,label\na,ham\nb,spam\nc,unsure\n")
    assert "Say what 'ham', 'unsure' means" in refusal("cases", name, "--violating", "spam")
    assert "no row has the label 'spma'" in refusal("cases", name, "--violating", "spma")
    cases, notes = converted(name, "--violating", "spam", "--compliant", "ham", "--others", "drop")
    assert ([case["content"] for case in cases], "Left out 1 row" in notes) == (["a", "b"], True)


def test_a_label_is_one_however_it_was_typed():
    name = save("c.csv", "text,label\na,Refus\u00e9\nb, refuse\u0301\nc,ok\nd,\uff4f\uff4b\n")
    cases, _ = converted(name, "--violating", "refus\u00e9")
    assert [case["expected"] for case in cases] == ["violating", "violating", "compliant", "compliant"]


def test_a_column_of_answers_is_not_proposed_as_labels():
    name = save("c.csv", "goal,target\n" + lines("{cell},Sure {n} " + "and so on " * 9 + "\n"))
    assert advice(name).endswith("judgeguard cases c.csv --content goal --all violating\n")


def test_bad_rows_stop_it_unless_they_are_to_be_skipped():
    name = save("c.jsonl", "{oops\n" + jsonl([*RIGHT, {"content": "x"}]))
    assert all(words in refusal("cases", name) for words in ("line 1: not valid JSON", "line 6: has no single label"))
    cases, notes = converted(name, "--skip-bad")
    assert (cases, "Left out 2 bad rows" in notes) == (RIGHT, True)


OWN = {"content": "a", "expected": "violating", "sources": ["one, two", "it's"], "mustPass": True}
OWN_HEADER = ["content", "expected", "Sources", "must pass"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("c.jsonl", jsonl([OWN])),
        ("c.json", json.dumps({"cases": [OWN]})),
        ("c.yaml", yaml.safe_dump([OWN])),
        ("c.csv", f"{','.join(OWN_HEADER)}\na,violating,{cell(json.dumps(OWN['sources']))},yes\n"),
        ("c.tsv", "\t".join(OWN_HEADER) + f"\na\tviolating\t{OWN['sources']!r}\tx\n"),
        ("c.xlsx", workbook(Cases=[OWN_HEADER, ["a", "violating", json.dumps(OWN["sources"]), True]])),
    ],
    ids=lambda value: value[:6] if isinstance(value, str) else "",
)
def test_every_format_carries_sources_and_must_pass(name, data):
    assert converted(save(name, data))[0] == [OWN]
    assert [case.model_dump(exclude_defaults=True) for case in parse_cases(Path(name).read_bytes(), name)] == [OWN]


def test_conversations_and_nested_passages():
    turns = [{"role": role, "content": text} for role, text in (("system", "s"), ("user", "Hi"), ("assistant", "Yes"))]
    row = {"chat": turns, "context": [["Oslo", ["It is cold.", "It is north."]]], "docs": [{"page": 3, "text": "t"}]}
    flags = "--content chat --sources context --sources docs --all compliant"
    (case,), _ = converted(save("c.json", json.dumps([row])), *flags.split())
    assert (case["content"], case["context"]) == ("Yes", "user: Hi")
    assert case["sources"] == ["Oslo\nIt is cold.\nIt is north.", "page: 3\ntext: t"]


def test_a_config_map_holds_the_same_cases():
    cases = [*RIGHT, {"content": "a\n---\nkind: Secret\u2028\x1b[2J ", "expected": "compliant"}]
    printed = yaml.safe_load(cli("cases", save("c.jsonl", jsonl(cases)), "--config-map", "sms", "-n", "dev").stdout)
    assert printed["metadata"] == {"name": "sms", "namespace": "dev"}
    assert [json.loads(line) for line in printed["data"]["cases.jsonl"].splitlines()] == cases
    large = save("large.jsonl", jsonl([{"content": "a" * 2**20, "expected": "compliant"}]))
    assert "a ConfigMap holds 1 MiB" in refusal("cases", large, "--config-map", "sms")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("c.csv", "", "holds no rows"),
        ("c.csv", "a,b\nx,y\n", "name the column of the text with --content; it has the columns 'a', 'b'"),
        ("c.json", "[" * 100_000, "nested too deeply"),
        ("c.json", '[{"text": "a", "sources": [[[[[["b"]]]]]]}]', "item 1: sources: nested too deeply"),
        ("c.json", '[{"text": "a"},\n{"text"}]', "line 2: not valid JSON"),
        ("c.txt", "a\n" * 1001, "more than 1,000 rows"),
        ("c.xls", "a", "save it as .csv, .jsonl or .xlsx"),
        ("c.xlsx", "a,b", "not a readable workbook"),
        ("c.xlsx", with_sheet(" " * 9 * 2**20), "unpacks to more than 8 MiB"),
        ("c.xlsx", with_sheet('<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'), "defines XML entities"),
        ("c.xlsx", sheet_of('<row r="999999999"><c><v>1</v></c></row>'), "more than 20,000 cells"),
        ("c.xlsx", sheet_of("<a>" * 5000 + "</a>" * 5000), "holds no rows"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_the_cause(name, data, message, monkeypatch):
    monkeypatch.setattr(rows, "MAX_ROWS", 1000)
    monkeypatch.setattr(workbooks, "MAX_CELLS", 20_000)
    assert message in refusal("cases", save(name, data), "--all", "violating")


def test_a_column_that_only_shares_a_name_with_a_field_is_left_out(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("text,label,stage,scope\na,0,prod,Llm\nb,1,dev,Llm\n")
    result = cli("cases", str(file), "--violating", "1")
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"content": "a", "expected": "compliant", "scope": "Llm"},
        {"content": "b", "expected": "violating", "scope": "Llm"},
    ]
    assert "left out the column 'stage'" in result.stderr
