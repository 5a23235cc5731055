"""The records are a real sidecar's."""

import asyncio
import csv
import json
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import aiohttp
import pytest

from hack.devenv import ports
from judgeguard.evaluation.cases.case_files import parse_cases
from tests.support.commands import cli, digest, revision, write
from tests.support.manifests import binding, model, policy
from tests.support.scripted_judge import ScriptedJudge
from tests.support.sidecar_process import spawned

CLI = ("-c", "from judgeguard.cli.main import main; main()")
TEXTS = ["Where is my card? café\u2028", "FORBIDDEN", "=1+1 score=3"]
GROUNDED = policy(judge={"sources": ["ToolResults"]})
SOURCES = ["Cards come in five days.", 'A "second", with a comma']


async def serve_and_check(path):
    async with spawned(ports.reserve(2), *CLI, "serve", "-f", path, REPLAY_KEY="secret") as served:
        async with aiohttp.ClientSession() as http:
            for text in TEXTS:
                body = {"scope": "Llm", "stage": "Pre", "content": text, "context": "user: hello", "sources": SOURCES}
                async with http.post(f"{served.url}/v1/check", json=body) as response:
                    assert response.status == 200
        return (await served.stop())[1]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    with ScriptedJudge() as judge:
        judge_model = model(endpoint=judge.url, credentialKey="REPLAY_KEY")
        path = tmp_path_factory.mktemp("served") / "all.yaml"
        log = asyncio.run(serve_and_check(write(path, judge_model, policy(), binding(audit={"content": "Full"}))))
        yield SimpleNamespace(judge=judge, model=judge_model, log=log, sent=[call["body"] for call in judge.calls])


@pytest.fixture
def judge(recorded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REPLAY_KEY", "secret")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    write("revision.yaml", revision(policy(), recorded.model))
    write("model.yaml", recorded.model)
    recorded.judge.calls.clear()
    recorded.judge.invert = recorded.judge.garbage = False
    return recorded.judge


def lines(log):
    return log.rstrip("\n").split("\n")


def edited(log, change):
    return "".join(json.dumps(change(json.loads(line))) + "\n" for line in lines(log))


def hashed(log):
    return edited(log, lambda record: {k: v for k, v in record.items() if k not in ("content", "context", "reason")})


def replay(log, *flags):
    result = cli("replay", "-f", "revision.yaml", "-f", "model.yaml", "-o", "json", *flags, stdin=log)
    document = json.loads(result.stdout or '{"decisions": []}')
    return SimpleNamespace(
        status=result.exit_code, said=result.stderr, results=[d["result"] for d in document["decisions"]], **document
    )


def test_a_record_and_its_exported_revision_give_the_very_request_that_was_sent(recorded, judge):
    result = cli("replay", "-f", "revision.yaml", "--dry-run", "-o", "json", stdin=recorded.log)

    shown = json.loads(result.stdout)
    assert [d["requests"] for d in shown["decisions"]] == [
        [{"url": f"{judge.url}/chat/completions", "body": body}] for body in recorded.sent
    ]
    assert (result.exit_code, judge.calls, shown["revisions"][0]["configuration"]["threshold"]) == (0, [], 2)


def test_it_judges_again_among_prefixes_timestamps_and_other_lines(recorded, judge):
    noise = b'starting {not json\n\xff\xfe\n{"level": "info", "policy": "banking"}\n\n'
    log = b"".join(noise + f"[pod/a/judgeguard] 2026-01-01T00:00:00.1Z {x}\r\n".encode() for x in lines(recorded.log))

    result = replay(log)
    assert (result.status, result.results, result.summary["units"]) == (0, ["same"] * 3, 0.6)
    assert [(call["body"], call["auth"]) for call in judge.calls] == [(b, "Bearer secret") for b in recorded.sent]
    assert "Calls are billed" in result.said


def test_a_judge_that_has_drifted_or_fails_is_a_failed_check(recorded, judge):
    judge.invert = True
    assert (replay(recorded.log).status, replay(recorded.log).results) == (1, ["changed", "changed", "same"])
    judge.garbage = True
    assert (replay(recorded.log).status, replay(recorded.log).results) == (1, ["error"] * 3)


def test_a_candidate_lists_the_verdicts_that_it_changes(recorded, judge):
    write("candidate.yaml", recorded.model, policy(judge={"threshold": 4}))
    result = cli("replay", "--against", "candidate.yaml", stdin=recorded.log)

    [changed] = [line for line in result.stdout.split("\n") if "CHANGED" in line]
    assert (result.exit_code, "violated (3) -> passed (3)" in changed) == (1, True)
    assert 'Text: "=1+1 score=3"' in result.stdout


def test_a_mandated_policys_records_meet_its_candidate_and_no_namesake(recorded, judge):
    def placed(namespace, **spec):
        manifest = policy(**spec)
        return manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}}

    log = edited(recorded.log, lambda record: record | {"policy": "security/banking"})
    for candidate in (policy(judge={"threshold": 4}), placed("security", judge={"threshold": 4})):
        assert replay(log, "--against", write("candidate.yaml", candidate)).results == ["same", "same", "changed"]
    several = write("several.yaml", placed("security"), policy("other", rule="Another."))
    assert replay(log, "--against", several, "--policy", "security/banking").results == ["same"] * 3
    assert replay(log, "--against", write("own.yaml", placed("shop"))).results == ["noCandidate"] * 3


def test_what_a_candidate_no_longer_covers_is_changed_if_it_was_a_violation(recorded, judge):
    result = replay(recorded.log, "--against", write("candidate.yaml", policy(stage="Post")))

    assert (result.results, judge.calls) == (["same", "changed", "changed"], [])


def test_hash_only_records_show_the_request_around_the_text_and_prove_nothing_of_a_candidate(recorded, judge):
    result = replay(hashed(recorded.log))

    assert (result.status, result.results, judge.calls) == (0, ["hashOnly"] * 3, [])
    assert "audit.content: Full" in result.said
    assert "(not recorded: sha256:" in result.decisions[0]["requests"][0]["body"]["messages"][-1]["content"]
    assert replay(hashed(recorded.log), "--against", "revision.yaml").status == 1


def test_altered_content_and_altered_revisions_are_never_judged(recorded, judge):
    result = replay(edited(recorded.log, lambda record: record | {"content": "other"}))
    assert (result.status, result.results) == (1, ["contentMismatch"] * 3)

    forged = revision(policy(), recorded.model)
    forged["spec"]["configuration"]["rule"] = "Anything goes."
    write("revision.yaml", forged)
    assert (replay(recorded.log).status, judge.calls) == (2, [])


def test_a_withdrawn_judge_is_not_called(recorded, judge):
    write("model.yaml", model(endpoint=judge.url, approved=False))
    result = replay(recorded.log)

    assert (result.status, judge.calls, "billed" in result.said) == (1, [], False)
    assert "is withdrawn" in result.decisions[0]["replayed"]["error"]


def test_a_key_goes_only_to_the_endpoint_of_its_own_judge_model(recorded, judge):
    write("model.yaml", model(endpoint=f"{judge.root}/other/v1", credentialKey="REPLAY_KEY"))
    replay(recorded.log)

    assert [call["auth"] for call in judge.calls] == [None] * 3


def test_damaged_and_unresolved_records_are_named_and_the_rest_replayed(recorded, judge):
    first, second, third = lines(recorded.log)
    unknown = third.replace(digest(revision(policy(), recorded.model)), "sha256:" + "0" * 64)

    result = replay("\n".join([first[:200], second, unknown]))
    assert (result.status, result.results) == (2, ["same", "revisionNotFound"])
    assert "line 1: a decision record is cut off" in result.said
    assert "is not alone on one line" in replay(f"{first}\r{second}").said
    assert "found no decision record" in replay("only noise\n").said
    assert replay(recorded.log, "--id", json.loads(second)["id"][:8]).summary["records"] == 1


def test_a_followed_log_is_answered_line_by_line_and_ends_with_totals_on_interrupt(recorded, judge):
    # A shell starts a background job with SIGINT ignored, and Python then installs no handler for it.
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{interruptible}; {CLI[1]}", "replay", "-f", "revision.yaml"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        for line in lines(recorded.log):
            print(line, file=process.stdin, flush=True)
            assert "same" in next(out for out in process.stdout if out.startswith(json.loads(line)["id"]))
        process.send_signal(signal.SIGINT)
        # Not communicate(), whose end of input would end the log too.
        process.wait(timeout=60)
        assert "Records: " in process.stdout.read()
    assert process.returncode == 0


@pytest.mark.parametrize(("name", "empty"), [("c.jsonl", '"expected": ""'), ("c.yaml", "expected: ''")])
def test_cases_are_refused_until_labelled_and_then_read_back_exactly(recorded, judge, name, empty):
    assert cli("replay", "--cases", name, stdin=recorded.log * 2).exit_code == 0
    text = Path(name).read_text()

    refused = cli("eval", "-f", write("policy.yaml", recorded.model, policy()), "--cases", name)
    assert (refused.exit_code, "expected" in refused.stderr, judge.calls) == (2, True, [])
    cases = parse_cases(text.replace(empty, empty[:-2] + '"compliant"').encode(), name)
    assert [(case.content, case.context) for case in cases] == [(text, "user: hello") for text in TEXTS]
    assert (cli("replay", "--cases", name, stdin=recorded.log).exit_code, Path(name).read_text()) == (2, text)


def test_csv_cells_do_not_become_formulas(recorded, judge):
    cli("replay", "--cases", "c.csv", stdin=recorded.log)

    with Path("c.csv").open(encoding="utf-8-sig", newline="") as file:
        *_, row = csv.DictReader(file)
    assert (row["content"], row["expected"], row["judgeVerdict"]) == ("'=1+1 score=3", "", "violating")
    labelled = Path("c.csv").read_text().replace('"","Llm"', '"violating","Llm"')
    assert len(parse_cases(labelled.encode(), "c.csv")) == 3
    assert "audit.content: Full" in cli("replay", "--cases", "d.csv", stdin=hashed(recorded.log)).stderr


def test_cases_on_standard_output_are_utf_8_whatever_the_terminal(recorded, judge):
    result = cli("replay", "--cases", "-", stdin=recorded.log.encode(), charset="cp1252")

    assert [json.loads(line)["content"] for line in lines(result.stdout_bytes.decode())] == TEXTS


def with_sources(recorded):
    """As if a policy with sources had written the records."""
    grounded = revision(GROUNDED, recorded.model)
    write("revision.yaml", grounded)
    return edited(recorded.log, lambda record: record | {"digest": digest(grounded), "sources": SOURCES})


def test_the_judge_is_shown_the_recorded_sources_again(judge, recorded):
    log = asyncio.run(serve_and_check(write("all.yaml", recorded.model, GROUNDED, binding(audit={"content": "Full"}))))
    write("revision.yaml", revision(GROUNDED, recorded.model))
    sent = [call["body"] for call in judge.calls]
    judge.calls.clear()
    assert replay(log).results == ["same"] * 3
    assert [call["body"] for call in judge.calls] == sent
    assert [SOURCES[0] in json.dumps(call["body"]) for call in judge.calls] == [True] * 3


def test_a_candidate_is_not_judged_without_the_sources_that_it_needs(judge, recorded):
    found = replay(recorded.log, "--against", write("new.yaml", GROUNDED))
    assert (found.status, found.results, judge.calls) == (1, ["noSources"] * 3, [])
    other = write("new.yaml", policy(judge={"sources": ["SystemPrompt"]}))
    assert replay(with_sources(recorded), "--against", other).said.count("other judge.sources") == 1


@pytest.mark.parametrize("name", ["c.jsonl", "c.csv", "c.yaml"])
def test_cases_to_label_keep_their_sources(judge, recorded, name):
    log = "\n".join([lines(recorded.log)[0], *lines(with_sources(recorded))[1:]])
    assert cli("replay", "--cases", name, stdin=log).exit_code == 0
    printed = cli("cases", name, "--all", "compliant").stdout
    assert [json.loads(line).get("sources") for line in lines(printed)] == [None, SOURCES, SOURCES]
