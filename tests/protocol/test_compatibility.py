"""Sidecars of the oldest release and of this one, given files that are newer than they are."""

import copy
import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from judgeguard.protocol import compatibility
from judgeguard.protocol.compatibility import PARTIAL, oldest_reads, read, render
from judgeguard.protocol.sidecar_config import SidecarConfig
from tests.support.oldest_release import oldest_release_fixture, schema_of, sidecar_of  # noqa: F401
from tests.support.scripted_judge import ScriptedJudge
from tests.support.scripted_upstream import ScriptedUpstream
from tests.support.sidecar_rig import configuration, policy

NOWHERE = SimpleNamespace(url="http://127.0.0.1:9/v1", root="http://127.0.0.1:9")
POLICY = "policies", 0, "configuration"
# No release understands these.
FUTURES = [
    ((*POLICY, "scopes"), ["Dream"]),
    ((*POLICY, "promptVersion"), "v99"),
    ((*POLICY, "examples"), {"violating": ["a"] * 999}),
    ((*POLICY, "threshold"), 7),
    ((*POLICY, "rule"), "x" * 99_999),
    ((*POLICY, "novelty"), {"words": ["a"]}),
    ((*POLICY, "action"), {"type": "Hum"}),
    ((*POLICY, "timeout"), "1d"),
    (("policies", 0, "novelty"), True),
    (("upstreams", 0, "api"), "Telegraph"),
    (("upstreams", 0, "novelty"), 1),
    (("audit",), {"content": "Some"}),
    (("novelty",), "Keep"),
]

# The oldest release does not understand these, and this one does.
ADDED = [
    {"promptVersion": "v2"},
    {"promptVersion": "v2", "splitOver": 500},
    {"sources": ["ToolResults"]},
    {"scopes": ["Embedding", "Llm"]},
]


def changed(content, path, value, id="new"):
    node = content = copy.deepcopy(content) | {"id": id}
    for step in path[:-1]:
        node = node[step]
    node[path[-1]] = value
    return content


def as_it_is(policy):
    return policy


def withdrawn(policy):
    return policy.model_copy(update={"withdrawn": True})


@pytest.fixture
def config():
    return configuration([policy(NOWHERE)], NOWHERE)


def test_the_description_of_the_oldest_sidecar_is_that_of_its_code(oldest_release):
    assert compatibility._oldest_schema() == schema_of(oldest_release)


def test_all_that_the_oldest_release_could_say_is_written_as_it_is():
    stored = json.loads((Path(__file__).parents[1] / "api/stored/0.1.0/SidecarConfig.json").read_bytes())
    assert json.loads(render(stored, "", as_it_is)) == stored


@pytest.mark.parametrize("release", ["oldest", "this"])
async def test_a_sidecar_serves_what_it_last_could_and_takes_each_withdrawal(oldest_release, tmp_path, release):
    async with (
        ScriptedJudge() as judge,
        ScriptedUpstream() as upstream,
        sidecar_of(oldest_release if release == "oldest" else None, tmp_path / "config") as sidecar,
    ):
        config = configuration([policy(judge)], upstream)
        # Today's sidecar is given the newer content as it is, as by an operator that no longer minds it.
        file_for = render if release == "oldest" else lambda whole, *_: json.dumps(whole)
        for number, (path, value) in enumerate(FUTURES):
            assert await sidecar.serve(text := config.render()) == config.id
            whole = changed(config.content(), path, value)
            assert await sidecar.serve(text := file_for(whole, text, as_it_is)) == "new" + PARTIAL
            assert (await sidecar.chat(f"FORBIDDEN {number}")).refusal == (400, "judge_blocked")

            calls, whole = judge.count, changed(whole, ("policies", 0, "withdrawn"), True, id="newer")
            assert await sidecar.serve(file_for(whole, text, withdrawn)) == "newer" + PARTIAL
            assert (await sidecar.chat(f"hello {number}")).refusal == (503, "judge_unavailable")
            assert judge.count == calls


@pytest.mark.parametrize("added", ADDED)
def test_what_was_added_since_reaches_only_newer_sidecars(config, added):
    whole = changed(config.content(), POLICY, config.content()["policies"][0]["configuration"] | added)
    for last in ("", config.render()):
        text = render(whole, last, as_it_is)
        assert read(text) == (SidecarConfig.model_validate(whole), [])
    top = json.loads(text)
    assert top.pop("newer") and top == config.content() | {"id": "new" + PARTIAL}


async def test_the_oldest_sidecar_is_not_too_old_to_keep_blocked_turns(oldest_release, tmp_path, config):
    whole = changed(config.content(), ("blockedTurns",), "Keep")
    async with sidecar_of(oldest_release, tmp_path / "config") as sidecar:
        assert await sidecar.serve(text := render(whole, config.render(), as_it_is)) == "new"
    assert read(text)[0].blocked_turns == "Keep"


@pytest.mark.parametrize("last", ["nothing", "too large to keep"])
def test_an_old_sidecar_with_no_policy_to_keep_refuses_traffic(config, last):
    large = changed(config.content(), (*POLICY, "tools"), ["工" * 256] * 256)
    large["policies"] *= 3
    top = json.loads(render(changed(large, *FUTURES[0]), "" if last == "nothing" else json.dumps(large), as_it_is))
    assert top.pop("newer")["policies"] and oldest_reads(top)
    assert (top["waiting"], top.get("policies")) == (compatibility.TOO_OLD, None)


@pytest.mark.parametrize("move", [(("policies", 0, "modelName"), "other"), ((*POLICY, "judge", "model"), "other")])
def test_a_judge_that_the_file_no_longer_names_is_not_called(config, move):
    served, unread = read(json.dumps(changed(changed(config.content(), *FUTURES[0]), *move)), config)
    assert (served.policies, unread) == ([withdrawn(config.policies[0])], ["policies"])


def test_a_url_that_cannot_be_parsed_holds_up_nothing_else(config):
    whole = changed(config.content(), ("upstreams", 0, "url"), "http://127.0.0.1:80800")
    served, _ = read(json.dumps(changed(whole, ("policies", 0, "withdrawn"), True)), config)
    assert (served.upstreams, served.policies[0].withdrawn, served.id) == (config.upstreams, True, "new" + PARTIAL)
