"""The sidecar as a pod runs it: files from the kubelet, reports over TLS, and signals."""

import asyncio
import subprocess
import sys
from decimal import Decimal
from types import SimpleNamespace

import pytest

from hack.devenv import ports
from judgeguard.api.model import UnitRates
from tests.support.scripted_judge import ScriptedJudge
from tests.support.scripted_upstream import DEFAULT, Reply, ScriptedUpstream, chat_frames
from tests.support.sidecar_process import ScriptedOperator, mount, spawned
from tests.support.sidecar_rig import CHAT, configuration, eventually, policy, read_records, user


@pytest.fixture
async def pod(tmp_path):
    folders = {name: tmp_path / name for name in ("config", "credentials", "token")}
    folders["config"].mkdir()
    folders["token"].mkdir()
    (folders["token"] / "token").write_text("first-token")
    flags = [f"--{name}-dir={folder}" for name, folder in folders.items()]
    command = ports.reserve(2), "-m", "judgeguard.sidecar", "--health-host=127.0.0.1", *flags
    async with (
        ScriptedJudge() as judge,
        ScriptedUpstream() as upstream,
        ScriptedOperator(tmp_path) as operator,
        spawned(*command, POD_NAME="agent-7") as process,
    ):

        async def serve(*policies, **fields):
            config = configuration(list(policies), upstream, operator=operator.link, **fields)
            mount(folders["config"], config.render())
            await eventually(lambda: operator.reports and operator.reports[-1]["configId"] == config.id)
            return config

        yield SimpleNamespace(
            judge=judge, upstream=upstream, operator=operator, sidecar=process, serve=serve, **folders
        )


async def test_it_refuses_traffic_until_it_has_a_revision_and_its_keys(pod):
    assert await pod.sidecar.probe("/readyz") == (503, "the sidecar has no configuration yet\n")
    assert (await pod.sidecar.chat("hello")).refusal == (503, "judge_unavailable")

    await pod.serve(waiting="banking has not passed its evaluation")
    assert await pod.sidecar.probe("/readyz") == (503, "banking has not passed its evaluation\n")
    assert (await pod.sidecar.chat("hello")).refusal == (503, "judge_unavailable")

    await pod.serve(policy(pod.judge), options={"credentialKey": "MODEL_KEY"})
    assert (await pod.sidecar.probe("/readyz"))[0] == 200
    answer = await pod.sidecar.chat("hello")
    assert answer.refusal == (503, "missing_credential")
    assert "MODEL_KEY" in answer.json["error"]["message"]
    assert "MODEL_KEY" in pod.operator.problems["MissingCredential"]
    assert pod.upstream.calls == pod.judge.calls == []

    (pod.token / "token").write_text("second-token")
    pod.credentials.mkdir()
    (pod.credentials / "MODEL_KEY").write_text("sk-very-secret\n")
    await eventually(lambda: not pod.operator.problems)
    assert (await pod.sidecar.chat("a private question")).status == 200
    assert pod.upstream.calls[0]["headers"]["authorization"] == "Bearer sk-very-secret"
    assert (pod.operator.tokens[0], pod.operator.tokens[-1]) == ("Bearer first-token", "Bearer second-token")

    # A request that cannot be parsed is not quoted in the log either.
    reader, writer = await asyncio.open_connection("127.0.0.1", int(pod.sidecar.url.rpartition(":")[2]))
    writer.write(b"GET / HTTP/1.1\r\nAuthorization: sk-very-secret\x00\r\n\r\n")
    assert b"400" in await reader.readline()
    writer.close()
    status, output, log = await pod.sidecar.stop()
    assert status == 0
    assert [record["pod"] for record in read_records(output)] == ["agent-7"] * 2
    assert not any(secret in output + log for secret in ("sk-very-secret", "a private question", DEFAULT))


async def test_a_new_revision_drops_no_request_and_a_bad_one_keeps_the_last(pod):
    old, new = policy(pod.judge), policy(pod.judge, threshold=5)
    await pod.serve(old)
    statuses, stop = [], asyncio.Event()

    async def traffic():
        while not stop.is_set():
            statuses.append((await pod.sidecar.chat("score=3")).status)

    running = asyncio.create_task(traffic())
    await eventually(lambda: statuses)
    served = await pod.serve(new)
    await eventually(lambda: statuses[-1] == 200)
    mount(pod.config, '{"policies": 7}')
    await eventually(lambda: "InvalidConfiguration" in pod.operator.problems)
    stop.set()
    await running

    assert statuses == sorted(statuses, reverse=True)
    assert set(statuses) == {400, 200}
    assert pod.operator.reports[-1]["configId"] == served.id
    metrics = (await pod.sidecar.probe("/metrics"))[1]
    assert new.configuration.digest in metrics
    assert old.configuration.digest not in metrics
    assert (await pod.sidecar.chat("FORBIDDEN")).status == 400
    mount(pod.config, served.render())
    await eventually(lambda: not pod.operator.problems)


async def test_sigterm_lets_calls_finish_and_the_reports_add_up_to_the_records(pod):
    rates = {"units": UnitRates(per_call=0.1, per_thousand_input_tokens=0.07)}
    logged = policy(pod.judge, "tone", action={"type": "Log"}, resolved=rates)
    await pod.serve(policy(pod.judge, resolved=rates), logged)
    for text in ("hello", "hello", "FORBIDDEN", "JUDGE_ERROR"):
        await pod.sidecar.chat(text)
    pod.judge.hang, before = True, pod.judge.count
    leaving = asyncio.create_task(pod.sidecar.chat("never mind"))
    await pod.judge.called(before + 2)
    leaving.cancel()
    await pod.sidecar.until("/metrics", lambda _, text: 'kind="Cancelled"' in text)
    pod.judge.hang = False

    resume, frames = asyncio.Event(), chat_frames(Reply("the last reply"))
    pod.upstream.queue.append([frames[0], resume, *frames[1:]])
    async with pod.sidecar.open(CHAT, {"model": "m", "stream": True, "messages": [user("bye")]}) as response:
        stopping = asyncio.create_task(pod.sidecar.stop())
        await response.content.readuntil(b"\n\n")
        await response.content.readuntil(b"\n\n")
        resume.set()
        assert (await response.read()).endswith(b"".join(frames))
    status, output, _ = await stopping

    records, rows = read_records(output), pod.operator.rows
    assert status == 0
    assert len(records) == sum(row["checks"] for row in rows) == 18
    assert sum(record["units"] for record in records) == sum(Decimal(row["units"]) for row in rows) > 0
    for field in ("calls", "estimatedCalls", "inputTokens", "outputTokens", "cached"):
        assert sum(record[field] for record in records) == sum(row[field] for row in rows)
    for field, outcome in (("violations", "violated"), ("errors", "error")):
        assert sum(record["outcome"] == outcome for record in records) == sum(row[field] for row in rows)
    assert sum(row["calls"] for row in rows) == pod.judge.count


def test_it_imports_none_of_the_heavy_libraries():
    program = "import sys, judgeguard.sidecar.app; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "aiohttp" in modules
    assert not {"httpx", "click", "rich", "kubernetes", "yaml"} & set(modules)
