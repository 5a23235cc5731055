import base64
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from judgeguard.admission.lookup import Lookup
from judgeguard.admission.webhooks import Webhooks
from tests.support.control_plane import kube_fixture, server_fixture, space_fixture  # noqa: F401
from tests.support.objects import SETTINGS


class Reviewer:
    """Sends AdmissionReviews to the real webhooks, which read from the real API server."""

    def __init__(self, client, namespace):
        self._client, self._namespace = client, namespace

    async def review(self, path, new, old=None, user="author"):
        new = new | {"metadata": new["metadata"] | {"namespace": self._namespace}}
        request = {"uid": "1", "namespace": self._namespace, "userInfo": {"username": user}}
        body = {"request": request | {"object": new, "oldObject": old}}
        response = (await (await self._client.post(f"/admission/{path}", json=body)).json())["response"]
        assert response["uid"] == "1"
        return response

    async def denial(self, *arguments, **options):
        response = await self.review(*arguments, **options)
        return "" if response["allowed"] else response["status"]["message"]

    async def mutated(self, path, new, *arguments, **options):
        response = await self.review(path, new, *arguments, **options)
        assert response["allowed"], response
        for operation in json.loads(base64.b64decode(response["patch"])) if "patch" in response else []:
            _, part, field = operation["path"].split("/")
            new = new | {part: new[part] | {field: operation["value"]}}
        return new


@pytest.fixture
async def webhooks(space):
    app = web.Application(client_max_size=8 * 2**20)
    app.add_routes(Webhooks(Lookup(space.kube), SETTINGS, ["backup-tool"]).routes())
    async with TestClient(TestServer(app)) as client:
        yield Reviewer(client, space.name)
