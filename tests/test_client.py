"""The client, against the real sidecar."""

import asyncio
import inspect
import json
import pickle
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from hack.devenv import ports
from judgeguard.api.errors import InputError
from judgeguard.client import BlockedError, Client, UnavailableError, guard
from judgeguard.protocol.sidecar_config import SidecarConfig
from judgeguard.sidecar.app import Sidecar, SidecarSettings, listen
from tests.judge.builders import policy
from tests.support.scripted_judge import ScriptedJudge


@asynccontextmanager
async def serving(config, records):
    front, health = listen("127.0.0.1", 0), listen("127.0.0.1", 0)
    with records.open("wb") as file:
        settings = SidecarSettings(
            config=config, credentials={}.get, proxy_socket=front, health_socket=health, records=file.fileno()
        )
        async with Sidecar(settings):
            yield f"http://127.0.0.1:{front.getsockname()[1]}"


@pytest.fixture
async def judge(monkeypatch, tmp_path):
    """The judge behind a sidecar that JUDGEGUARD_URL names."""
    async with ScriptedJudge() as judge:
        rule = policy(judge.url, scopes=["Tool", "Agent"], tools=["pay*"], action={"message": "Not that."})
        async with serving(SidecarConfig(binding="agent", policies=[rule]), tmp_path / "records") as url:
            monkeypatch.setenv("JUDGEGUARD_URL", url)
            yield judge


@pytest.fixture(params=["sync", "async"])
def guarded(request):
    """Guards a function in either form, and gives it back as something to await."""

    def build(function, **options):
        if request.param == "sync":
            return lambda *args: asyncio.to_thread(guard(**options)(function), *args)

        async def pay(*args):
            return function(*args)

        pay.__signature__ = inspect.signature(function)
        return guard(**options)(pay)

    return build


@dataclass
class Receipt:
    note: str


async def test_check_gives_the_decisions_in_both_forms(judge):
    allowed = await Client().acheck("hello", scope="Agent", stage="Pre", context="FORBIDDEN")
    blocked = await asyncio.to_thread(Client().check, "FORBIDDEN", scope="Agent", stage="Post")

    assert (allowed.allowed, allowed.message, allowed.decisions[0]["outcome"]) == (True, None, "passed")
    assert (blocked.allowed, blocked.message, blocked.decisions[0]["outcome"]) == (False, "Not that.", "violated")
    assert judge.calls[0]["context"] == "FORBIDDEN"


async def test_arguments_and_result_are_judged(judge, guarded):
    def pay(self, payee, currency="€"):
        return Receipt("paid")

    assert await guarded(pay)("FORBIDDEN", "Zoë") == Receipt("paid")
    assert [(call["tool"], json.loads(call["text"])) for call in judge.calls] == [
        ("pay", {"payee": "Zoë", "currency": "€"}),
        ("pay", {"note": "paid"}),
    ]


@pytest.mark.parametrize(("payee", "outcome"), [("FORBIDDEN", "violated"), ("JUDGE_ERROR", "error")])
async def test_a_blocked_call_never_runs(judge, guarded, payee, outcome):
    ran = []
    with pytest.raises(BlockedError) as blocked:
        await guarded(lambda payee: ran.append(payee), tool="pay")(payee)
    assert (ran, [(d["stage"], d["outcome"]) for d in blocked.value.decisions]) == ([], [("Pre", outcome)])


@pytest.mark.parametrize(
    "result", ["FORBIDDEN", b"\xffFORBIDDEN", [Receipt("FORBIDDEN")], {(1, 2): "FORBIDDEN"}, OSError("FORBIDDEN")]
)
async def test_a_blocked_result_is_withheld(judge, guarded, result):
    with pytest.raises(BlockedError, match=r"^Not that\.$") as blocked:
        await guarded(lambda: result, tool="pay")()
    assert pickle.loads(pickle.dumps(blocked.value)).decisions[0]["stage"] == "Post"


async def test_a_tool_that_no_policy_names_is_not_judged(judge, guarded):
    assert (await guarded(lambda: "FORBIDDEN", tool="search")(), judge.count) == ("FORBIDDEN", 0)


async def test_what_cannot_be_read_without_using_it_up_is_refused(judge, guarded):
    with pytest.raises(InputError, match="generator"):
        guard(lambda: (yield))
    with pytest.raises(InputError, match="cannot judge"):
        await guarded(lambda: {"rows": iter(["FORBIDDEN"])}, tool="pay")()


async def test_a_malformed_check_names_the_field(judge):
    with pytest.raises(InputError, match="scope: must be one of"):
        await Client().acheck("hello", scope="tool", stage="Pre")


async def test_an_unreachable_sidecar_fails_closed(guarded):
    ran = []
    with pytest.raises(UnavailableError, match="JUDGEGUARD_URL"):
        await guarded(lambda: ran.append(1), client=Client(f"http://127.0.0.1:{ports.reserve()}"))()
    assert not ran


async def test_a_sidecar_with_nothing_to_enforce_fails_closed(tmp_path):
    async with serving(SidecarConfig(binding="agent", waiting="no revision yet"), tmp_path / "records") as url:
        with pytest.raises(UnavailableError, match="503"):
            await Client(url).acheck("hello", scope="Llm", stage="Pre")


@pytest.mark.parametrize("text", ["<html>", '{"allowed": "yes", "decisions": []}'])
async def test_another_server_on_the_port_fails_closed(text):
    async def other(_):
        return web.Response(text=text)

    async with RawTestServer(other) as server:
        with pytest.raises(UnavailableError, match="not a Judgeguard decision"):
            await Client(str(server.make_url(""))).acheck("hello", scope="Llm", stage="Pre")


def test_the_signature_survives_for_frameworks_that_read_it():
    async def pay(payee: str, amount: int = 1) -> str:
        """Pays."""

    wrapped = guard(pay)
    assert (inspect.signature(wrapped), wrapped.__doc__) == (inspect.signature(pay), "Pays.")
    assert inspect.iscoroutinefunction(wrapped)
