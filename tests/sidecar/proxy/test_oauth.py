"""The manual's way to an MCP server behind OAuth, with the real client."""

import re
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from mcp.client.oauth import ClientCredentialsAuth

from tests.support.sidecar_rig import MESSAGE
from tests.support.tool_server import tool_server

GUIDE = Path(__file__).parents[3] / "docs/guides/mcp-oauth.md"


class Storage:
    tokens = None

    async def get_tokens(self):
        return self.tokens

    async def set_tokens(self, tokens):
        self.tokens = tokens

    async def get_client_info(self):
        return None


def protected(http, tools, resources):
    """An authorization server, and the tools behind its tokens."""

    async def handle(request):
        root = str(request.url.origin())
        if request.path.startswith("/.well-known/oauth-protected-resource"):
            return web.json_response({"resource": f"{root}/mcp", "authorization_servers": [root]})
        if request.path.startswith("/.well-known/"):
            ends = {f"{name}_endpoint": f"{root}/{name}" for name in ("authorization", "token")}
            return web.json_response({"issuer": root, "response_types_supported": ["code"], **ends})
        if request.path == "/token":
            resources.append((await request.post())["resource"])
            return web.json_response({"access_token": "granted", "token_type": "Bearer"})
        if request.headers.get("Authorization") != "Bearer granted":
            challenge = f'Bearer resource_metadata="{root}/.well-known/oauth-protected-resource/mcp"'
            return web.Response(status=401, headers={"WWW-Authenticate": challenge})
        async with http.request(request.method, tools, headers=request.headers, data=await request.read()) as reply:
            return web.Response(status=reply.status, headers=reply.headers, body=await reply.read())

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    return TestServer(app)


@pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")
@pytest.mark.parametrize("older", [False, True])
async def test_the_guides_client_gets_a_token_for_the_server_and_is_guarded(rig, monkeypatch, older):
    guide, ran, resources = {}, [], []
    exec(re.search(r"```python\n(.*?)```", GUIDE.read_text(), re.DOTALL)[1], guide)
    monkeypatch.setenv("JUDGEGUARD_URL", rig.url)
    async with tool_server(ran, json_response=True) as tools, protected(rig.http, tools, resources) as server:
        url, client = str(server.make_url("/mcp")), {"client_id": "agent", "client_secret": "secret"}
        client["issuer"] = url.removesuffix("/mcp")
        if older:
            auth = ClientCredentialsOAuthProvider(url, Storage(), **client)
        else:
            auth = ClientCredentialsAuth(url, scopes=[], **client)
        rig.serve(rig.policy(scopes=["Tool"], stage="Pre"), tools=url)
        for text, answer in (("abc", "cba"), ("FORBIDDEN", MESSAGE)):
            assert (await guide["call_tool"](url, "tools", auth, "reverse", {"text": text})).content[0].text == answer
    assert (ran, set(resources)) == (["abc"], {url})
