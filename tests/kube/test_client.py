import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import JudgeguardError
from judgeguard.kube import client, kinds
from judgeguard.kube.client import KubeError, connect
from tests.support import manifests, objects


async def test_a_list_is_read_to_its_last_page(space, monkeypatch):
    monkeypatch.setattr(client, "PAGE", 2)
    for name in "abcde":
        await space.apply(manifests.config_map(name, {"text": "é🙂"}))
    listed = {item["metadata"]["name"]: item["data"]["text"] for item in await space.all(kinds.CONFIG_MAPS)}
    assert listed == dict.fromkeys("abcde", "é🙂")


async def test_what_is_missing_is_no_error_to_read_or_delete(space):
    await space.kube.delete(kinds.JOBS, space.name, "missing")
    assert await space.get(kinds.JOBS, "missing") is None


async def test_a_status_is_replaced_whole_and_never_over_a_newer_one(space):
    read = JudgeBinding.from_stored(await space.apply(manifests.binding()))
    status = objects.with_status(read, enforcing_since="then").status
    newer = JudgeBinding.from_stored(await space.kube.write_status(kinds.BINDINGS, read, status))
    with pytest.raises(KubeError) as conflict:
        await space.kube.write_status(kinds.BINDINGS, read, read.status)
    assert (conflict.value.status, conflict.value.refused) == (409, False)
    assert "enforcingSince" not in (await space.kube.write_status(kinds.BINDINGS, newer, read.status))["status"]


async def test_a_refusal_carries_the_api_servers_words(space):
    with pytest.raises(KubeError, match=r"spec\.rule") as refusal:
        await space.apply(manifests.policy(rule=""))
    assert refusal.value.refused


async def test_no_answer_in_time_says_so(kube, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", 1e-9)
    with pytest.raises(KubeError, match=r"did not answer: \S") as silence:
        await kube.get(kinds.NAMESPACES, "", "default")
    assert silence.value.status == 0


async def test_a_busy_api_server_is_asked_again_but_not_for_ever(tmp_path, monkeypatch):
    monkeypatch.setattr(client, "BUSY_PAUSES", (0, 0))
    statuses = [429, 429, 200, 429, 429, 429]

    async def answer(_):
        return web.json_response({"message": "storage is (re)initializing"}, status=statuses.pop(0))

    async with RawTestServer(answer) as server:
        clusters = [{"name": "a", "cluster": {"server": f"http://127.0.0.1:{server.port}"}}]
        contexts = [{"name": "a", "context": {"cluster": "a"}}]
        (file := tmp_path / "config").write_text(
            yaml.safe_dump({"clusters": clusters, "contexts": contexts, "users": [], "current-context": "a"})
        )
        async with connect(kubeconfig=str(file)) as kube:
            assert await kube.get(kinds.NAMESPACES, "", "default")
            with pytest.raises(KubeError, match="initializing"):
                await kube.get(kinds.NAMESPACES, "", "default")
    assert statuses == []


async def test_a_missing_kubeconfig_is_named_with_the_fix(tmp_path):
    with pytest.raises(JudgeguardError, match="Set KUBECONFIG"):
        async with connect(kubeconfig=str(tmp_path / "missing")):
            pass
