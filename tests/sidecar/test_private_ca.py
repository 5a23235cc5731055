import asyncio
import hashlib
import ssl

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from judgeguard.api.spec.evaluation import UrlCases
from judgeguard.evaluation.cases.download import DownloadError, cases_at_url
from judgeguard.judge.http import EXTRA_CA
from tests.support import scripted_upstream as script
from tests.support.sidecar_process import certificate
from tests.support.sidecar_rig import running

CASES = b'{"content": "hello", "expected": "compliant"}\n'


@pytest.fixture
async def private(tmp_path, monkeypatch):
    """One TLS server that plays every part. It lists the paths that it was asked for."""

    async def handle(request):
        server.paths.add(request.path)
        if request.path == "/cases.jsonl":
            return web.Response(body=CASES)
        verdict = script.chat_body(script.Reply('{"score": 6}'))
        return web.json_response({"allowed": True} if request.path == "/review" else verdict)

    authority, key = certificate()
    (tmp_path / "server.pem").write_text(authority + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    monkeypatch.setenv(EXTRA_CA, authority)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = RawTestServer(handle)
    await server.start_server(ssl=context)
    server.paths, server.url = set(), f"https://127.0.0.1:{server.port}"
    yield server
    await server.close()


async def escalated_call(folder, url):
    async with running(folder) as rig:
        action = {"type": "Escalate", "review": {"url": f"{url}/review"}}
        policy = rig.policy(stage="Pre", identity={"endpoint": f"{url}/judge"}, action=action)
        rig.serve(policy, options={"url": f"{url}/model"})
        return await rig.chat("hello")


async def test_judges_upstreams_reviewers_and_sinks_are_trusted(private, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", f"{private.url}/logs")
    assert (await escalated_call(tmp_path, private.url)).status == 200
    assert private.paths == {"/judge/chat/completions", "/review", "/model/chat/completions", "/logs"}


async def test_another_authority_is_not_trusted(private, tmp_path, monkeypatch):
    monkeypatch.setenv(EXTRA_CA, certificate()[0])
    answer = await escalated_call(tmp_path, private.url)
    assert (answer.status, private.paths) == (503, set())
    assert EXTRA_CA in answer.json["error"]["message"]


async def test_cases_are_downloaded_under_it(private, monkeypatch):
    source = UrlCases(address=f"{private.url}/cases.jsonl", sha256=hashlib.sha256(CASES).hexdigest())
    assert [case.content for case in await asyncio.to_thread(cases_at_url, source)] == ["hello"]
    monkeypatch.delenv(EXTRA_CA)
    with pytest.raises(DownloadError):
        await asyncio.to_thread(cases_at_url, source)
