"""An incident's records are a real sidecar's, and the sets are written as teams write them."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest
import yaml

from judgeguard.evaluation.cases.case_files import parse_cases
from judgeguard.evaluation.cases.sources import cases_in_config_map, cases_in_manifests
from judgeguard.kube import kinds
from judgeguard.manifests.reading import load
from tests.support import manifests, objects
from tests.support.commands import cli, digest, revision, write
from tests.support.control_plane import kube_fixture, server_fixture, space_fixture  # noqa: F401
from tests.support.sidecar_rig import CHAT, assistant, running, user

KEY = "0123456789abcdef"
TEXT = 'Is "FORBIDDEN" # a word: café 😀,\nor not?'
TEXTS = {"odd": TEXT, "plain": "FORBIDDEN again", "formula": "=FORBIDDEN()", "passed": "Hello"}
OLD = '{"content": "Old.", "expected": "compliant"}'
HEAD = "apiVersion: judgeguard.dev/v1alpha1\nkind: JudgePolicy\nmetadata: {name: banking}\nspec:\n  rule: r\n"
POLICY = f"{HEAD}  detect: {{words: [a]}}\n  evaluation:\n    cases:\n"
MAP = f"{POLICY}      configMapRef: {{name: c}}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c}}\ndata:\n"
FILES = {
    "a.jsonl": OLD,
    "empty.jsonl": "",
    "a.json": f"[\n\t{OLD}\n]",
    "empty.json": "[]",
    "under-a-key.json": f'{{"cases": [{OLD}]}}',
    "a.yaml": "# Ours.\n- content: Old.  # why\n  expected: compliant\n# The end.\n",
    "documents.yaml": "content: Old.\nexpected: compliant\n",
    "a.csv": '\ufeffContent;expected;note\r\n"Old.";compliant;mine\r\n',
    "a.tsv": "id\tcontent\texpected\tstage\tscope\tcontext\ttags\tmust pass\n1\tOld.\tcompliant\t\t\t\t\t\n",
}
MANIFESTS = {
    "block": f"{POLICY}      inline:\n      - expected: compliant\n        content: |\n          Old.\n\n    # Marks.\n"
    "    minRecall: 1\n",
    "flow": f"{POLICY}      inline: [{OLD}]  # Ours.\n",
    "literal": f"{MAP}  cases.jsonl: |  # Ours.\n    {OLD}\n\n  # Another.\n  other.jsonl: ''\n",
    "quoted": f"{MAP}  cases.jsonl: '{OLD}'  # Ours.\n",
    "table": MAP.replace("{name: c}\n---", "{name: c, key: a.csv}\n---") + "  a.csv: |-\n    content,expected\n"
    "    Old.,compliant\n",
}


async def record(folder):
    async with running(folder) as rig:
        rig.keys["K"] = KEY
        rig.serve(rig.policy(stage="Pre"), audit={"content": "Violations", "userHashKey": "K"})
        for name, text in TEXTS.items():
            body = {"model": "m", "user": f"user-{name}", "messages": [user("Hi."), assistant("Yes?"), user(text)]}
            await rig.send(CHAT, body, headers={"x-request-id": name})
        return await rig.recorded(len(TEXTS))


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    asyncio.run(record(folder := tmp_path_factory.mktemp("incident")))
    return folder / "records.jsonl"


@pytest.fixture
def add(log, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    return lambda *flags, expected="compliant": cli("add-cases", "banking", log, "--expected", expected, *flags)


def assert_added(cases, old):
    *kept, new = cases
    assert [case.content.strip() for case in kept] == old
    assert (new.content, new.expected, new.must_pass, new.tags) == (TEXT, "compliant", True, ["incident"])
    assert (new.scope, new.stage) == ("Llm", "Pre") and "Yes?" in new.context


@pytest.mark.parametrize("name", FILES)
def test_a_file_of_cases_gets_the_case_once(add, name):
    Path(name).write_bytes(FILES[name].encode())
    assert add("--request-id", "odd", "--to", name).exit_code == 0
    written = Path(name).read_bytes()
    assert_added(parse_cases(written, name), [] if "empty" in name else ["Old."])
    assert all(
        (mark in written) == (mark in FILES[name].encode()) for mark in (b"\r\n", b"# why", b"mine", b"\xef\xbb")
    )
    assert "Already there" in add("--request-id", "odd", "--to", name).stderr
    assert Path(name).read_bytes() == written


@pytest.mark.parametrize("name", MANIFESTS)
def test_manifests_get_it_where_the_policy_keeps_its_cases_and_keep_their_comments(add, name):
    Path("all.yaml").write_text(MANIFESTS[name])
    result = add("--request-id", "odd", "--to", ".")
    assert result.exit_code == 0, result.stderr
    loaded, text = load(["all.yaml"]), Path("all.yaml").read_text()
    assert_added(cases_in_manifests(loaded.policies[0], loaded.config_maps), ["Old."])
    assert all((mark in text) == (mark in MANIFESTS[name]) for mark in ("# Ours.", "# Marks.", "# Another.", "minRec"))


def test_the_shipped_example_only_gains_a_line(add):
    shutil.copytree(Path(__file__).parents[2] / "examples/banking", "banking")
    policy = Path("banking/policy.yaml")
    policy.write_text(policy.read_text().replace("name: banking-only", "name: banking"))
    before = Path("banking/cases.yaml").read_text()
    assert add("--request-id", "plain", "--to", "banking").exit_code == 0
    assert len(Path("banking/cases.yaml").read_text().removeprefix(before).splitlines()) == 1


@pytest.mark.parametrize(
    ("name", "text", "flags", "words"),
    [
        ("a.jsonl", OLD, [], "choose the records"),
        ("a.jsonl", OLD, ["--id", ""], "is empty"),
        ("a.jsonl", OLD, ["--request-id", "passed"], "check --expected"),
        ("a.jsonl", OLD, ["--request-id", "passed", "--expected", "violating"], "set audit.content: Full"),
        ("a.jsonl", OLD, ["--user", "user-odd"], "export JUDGEGUARD_USER_HASH_KEY"),
        ("a.jsonl", "{", ["--all"], "a.jsonl, line 1"),
        ("a.csv", "content,expected\n", ["--all"], "as a formula"),
        ("a.json", '{"content": ["Old."], "expected": ["compliant"]}', ["--all"], "nothing was changed"),
        ("a.yaml", HEAD, ["--all"], "holds none"),
        ("a.yaml", f"{POLICY}      url: {{}}\n", ["--all"], "on a volume or at a URL"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(add, name, text, flags, words):
    Path(name).write_text(text)
    result = add("--to", name, *flags)
    assert result.exit_code == 2 and words in result.stderr
    assert Path(name).read_text() == text


def test_a_text_that_the_set_labels_the_other_way_or_that_was_altered_is_refused(add, log):
    Path("a.jsonl").write_text("")
    add("--all", "--to", "a.jsonl")
    Path("a.jsonl").write_text(Path("a.jsonl").read_text().replace("compliant", "violating"))
    assert "no judge can get both right" in add("--all", "--to", "a.jsonl").stderr
    altered = log.read_text().replace("again", "anew")
    result = cli("add-cases", "banking", "--expected=compliant", "--all", "--to=a.jsonl", stdin=altered)
    assert "does not match its contentHash" in result.stderr


def test_replay_finds_a_call_by_any_of_its_ids(add, log, monkeypatch):
    (plain,) = (each for each in map(json.loads, log.read_text().splitlines()) if each["requestId"] == "plain")
    monkeypatch.setenv("JUDGEGUARD_USER_HASH_KEY", KEY)
    offline = ("replay", log, "--dry-run", "-f", write("model.yaml", manifests.model()))
    for flags in (("--id", plain["id"]), ("--request-id", "plain"), ("--user", "user-plain")):
        shown = cli(*offline, *flags).stdout
        assert "Blocked, Pod: agent-0, Request: plain" in shown and 'Recorded text: "FORBIDDEN again"' in shown
        assert plain["reason"] in shown and "Records: 1 " in shown
    monkeypatch.setenv("JUDGEGUARD_USER_HASH_KEY", "another")
    assert "holds the key" in cli(*offline, "--user", "user-plain").stderr


@pytest.mark.parametrize("inline", [True, False])
async def test_the_set_in_the_cluster_is_printed_with_the_case_or_changed(add, server, space, inline):
    marks = None if inline else {"cases": {"configMapRef": {"name": "c"}}}
    await space.apply(manifests.policy(marks=marks))
    await space.apply(manifests.config_map("c", {"cases.jsonl": "\n".join(map(json.dumps, manifests.CASES)), "b": ""}))
    flags = ("--request-id", "odd", "-n", space.name, "--kubeconfig", server.kubeconfig)
    printed = yaml.safe_load((await asyncio.to_thread(add, *flags)).stdout)
    for _ in range(2):
        assert (await asyncio.to_thread(add, *flags, "--apply")).exit_code == 0
    for found in (
        printed,
        await (space.get(kinds.POLICIES, "banking") if inline else space.get(kinds.CONFIG_MAPS, "c")),
    ):
        source = objects.policy(marks=found["spec"]["evaluation"] if inline else marks).spec.evaluation.cases
        cases = source.inline or cases_in_config_map(source.config_map_ref, found)
        assert_added(cases, [case["content"] for case in manifests.CASES])
        assert inline or "b" in found["data"]


async def test_a_mandated_policys_revision_and_cases_are_found_in_its_own_namespace(add, log, server, space):
    stored = revision(manifests.policy(), manifests.model())
    for manifest in (manifests.policy(), stored):
        await space.apply(manifest)
    name, flags = f"{space.name}/banking", ("--request-id", "plain", "--kubeconfig", server.kubeconfig)
    records = (json.loads(line) | {"policy": name, "digest": digest(stored)} for line in log.read_text().splitlines())
    mandated = "\n".join(map(json.dumps, records))
    assert (await asyncio.to_thread(cli, "replay", "--dry-run", *flags, stdin=mandated)).exit_code == 0
    added = await asyncio.to_thread(cli, "add-cases", name, "--expected=compliant", *flags, "--apply", stdin=mandated)
    assert added.stdout == f"JudgePolicy {name} applied\n"
