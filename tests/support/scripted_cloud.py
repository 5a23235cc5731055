"""A cloud on loopback: the token servers that the clouds' own libraries talk to, and a gate that checks what they gave.

async with scripted_cloud("IRSA", tmp_path, monkeypatch) as cloud:
    cloud.identity          # the value of `identity` in an upstream or a JudgeModel
    cloud.gated(url)        # a loopback URL behind a gate that wants a live token, or a right signature
    cloud.accepts(**call)   # the same check, for an entry of a scripted upstream's `calls`
"""

import asyncio
import hashlib
import hmac
import json
import re
import ssl
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from urllib.parse import parse_qsl, quote

import aiohttp
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from judgeguard.judge.http import EXTRA_CA
from judgeguard.judge.identity.signer import renewal_of
from tests.support.sidecar_process import certificate

PROVIDERS = {"IRSA": "AWS", "PodIdentity": "AWS", "Entra": "Azure", "GKE": "Google", "GoogleFile": "Google"}
REGION = "eu-west-1"
SIGNED = re.compile(r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)")
STS = '<{0} xmlns="https://sts.amazonaws.com/doc/2011-06-15/">{1}</{0}>'


def signature(secret, scope, names, *, method, path, headers, body):
    """Signature Version 4, worked out apart from botocore."""
    route, _, query = path.partition("?")
    pairs = sorted((quote(name, safe=""), quote(value, safe="")) for name, value in parse_qsl(query, True))
    lines = "".join(f"{name}:{' '.join(headers[name].split())}\n" for name in names.split(";"))
    request = [method, quote(route), "&".join(map("=".join, pairs)), lines, names, hashlib.sha256(body).hexdigest()]
    text = ["AWS4-HMAC-SHA256", headers["x-amz-date"], scope, hashlib.sha256("\n".join(request).encode()).hexdigest()]
    key = f"AWS4{secret}".encode()
    for part in [*scope.split("/"), "\n".join(text)]:
        key = hmac.digest(key, part.encode(), "sha256")
    return key.hex()


def xml(**fields):
    return "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())


class ScriptedCloud:
    def __init__(self, kind, folder):
        self.kind, self.provider, self.folder = kind, PROVIDERS[kind], folder
        self.identity = {"provider": self.provider} | ({"region": REGION} if self.provider == "AWS" else {})
        self.lifetime = 3600
        # Any other is the token server's answer, and None has it break the connection.
        self.status = 200
        # Cleared, the token server holds its answers.
        self.answering = asyncio.Event()
        self.answering.set()
        # Each token with its end; the scopes that were asked for; and how many calls the gate turned away.
        self.tokens, self.scopes, self.turned_away = {}, [], 0
        self.rotate("the-first-token-of-the-pod")

    def rotate(self, assertion):
        """As the kubelet does."""
        self.assertion = assertion
        (self.folder / "pod-token").write_text(assertion)

    def revoke(self):
        self.tokens = dict.fromkeys(self.tokens, 0)

    def is_live(self, token):
        return self.tokens.get(token, 0) > time.time()

    def environment(self):
        """What the cloud gives a pod, with the addresses of this one."""
        token, config = str(self.folder / "pod-token"), self.folder / "google.json"
        pool = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/k"
        federation = {"type": "external_account", "audience": pool, "token_url": f"{self.secure}/google"}
        subject = {"subject_token_type": "urn:ietf:params:oauth:token-type:jwt", "credential_source": {"file": token}}
        config.write_text(json.dumps(federation | subject))
        return {EXTRA_CA: self.authority} | {
            "IRSA": {
                "AWS_ROLE_ARN": "arn:aws:iam::111122223333:role/agent",
                "AWS_WEB_IDENTITY_TOKEN_FILE": token,
                "AWS_ENDPOINT_URL_STS": f"{self.secure}/sts",
            },
            "PodIdentity": {
                "AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{self.plain}/v1/credentials",
                "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token,
            },
            "Entra": {
                "AZURE_CLIENT_ID": "client",
                "AZURE_TENANT_ID": "tenant",
                "AZURE_FEDERATED_TOKEN_FILE": token,
                "AZURE_AUTHORITY_HOST": self.secure,
            },
            "GKE": {"GCE_METADATA_HOST": self.plain.removeprefix("http://")},
            "GoogleFile": {"GOOGLE_APPLICATION_CREDENTIALS": str(config)},
        }[self.kind]

    def gated(self, url):
        return f"{self.plain}/gate/{url.removeprefix('http://127.0.0.1:')}"

    def accepts(self, *, method, path, headers, body):
        """The names of the headers are in lower case."""
        authorization = headers.get("authorization", "")
        if self.provider != "AWS":
            return authorization.startswith("Bearer ") and self.is_live(authorization[7:])
        token, signed = headers.get("x-amz-security-token"), SIGNED.fullmatch(authorization)
        if not signed or not self.is_live(token):
            return False
        _, scope, names, given = signed.groups()
        self.scopes.append(scope.partition("/")[2])
        covered = {"host", *(name for name in headers if name.startswith("x-amz-"))} <= set(names.split(";"))
        call = {"method": method, "path": path, "headers": headers, "body": body}
        return covered and given == signature(f"secret-of-{token}", scope, names, **call)

    async def handle(self, request):
        body = await request.content.read()
        if request.path.startswith("/gate/"):
            return await self._gate(request, body)
        await self.answering.wait()
        form = dict(parse_qsl(body.decode())) | dict(request.query)
        shown = {*form.values(), request.headers.get("Authorization")}
        known = self.assertion in shown or request.headers.get("Metadata-Flavor") == "Google"
        if self.status is None:
            request.transport.close()
        if self.status != 200 or not known:
            return self._refusal(400 if self.status == 200 else self.status or 500)
        if self.kind == "GKE" and not request.path.endswith("/token"):
            return web.json_response({"email": "shop.svc.id.goog", "scopes": []})
        self.scopes += [form[name] for name in ("scope", "scopes") if name in form]
        return self._grant()

    def _grant(self):
        token = f"token-{len(self.tokens)}-of-the-scripted-cloud"
        self.tokens[token] = end = time.time() + self.lifetime
        if self.provider != "AWS":
            return web.json_response({"access_token": token, "expires_in": self.lifetime, "token_type": "Bearer"})
        keys = {
            "AccessKeyId": f"ASIA{len(self.tokens):016}",
            "SecretAccessKey": f"secret-of-{token}",
            "Expiration": datetime.fromtimestamp(end, UTC).isoformat(),
        }
        if self.kind == "PodIdentity":
            return web.json_response(keys | {"Token": token})
        result = xml(AssumeRoleWithWebIdentityResult=xml(Credentials=xml(**keys, SessionToken=token)))
        return web.Response(text=STS.format("AssumeRoleWithWebIdentityResponse", result), content_type="text/xml")

    def _refusal(self, status):
        """It quotes the pod's token, as a careless server might."""
        if self.kind == "IRSA":
            error = xml(Error=xml(Code="AccessDenied", Message=self.assertion))
            return web.Response(status=status, text=STS.format("ErrorResponse", error), content_type="text/xml")
        error = {"error": "invalid_grant", "error_description": f"AADSTS700213: {self.assertion}"}
        return web.json_response(error, status=status)

    async def _gate(self, request, body):
        headers = {name.lower(): value for name, value in request.headers.items()}
        if not self.accepts(method=request.method, path=request.raw_path, headers=headers, body=body):
            self.turned_away += 1
            error = {"error": {"message": f"these are no good: {headers}"}}
            if self.provider == "AWS":
                return web.json_response(error, status=403, headers={"x-amzn-ErrorType": "ExpiredTokenException"})
            return web.json_response(error, status=401)
        url = URL(f"http://127.0.0.1:{request.raw_path.removeprefix('/gate/')}", encoded=True)
        async with self.http.request(request.method, url, headers=headers, data=body) as reply:
            return web.Response(status=reply.status, body=await reply.read(), content_type=reply.content_type)


@asynccontextmanager
async def scripted_cloud(kind, folder, monkeypatch):
    """This process, and those that it starts, have the cloud's identity while it runs."""
    cloud = ScriptedCloud(kind, folder)
    cloud.authority, key = certificate()
    (folder / "cloud.pem").write_text(cloud.authority + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cloud.pem")
    secure = RawTestServer(cloud.handle)
    await secure.start_server(ssl=context)
    async with RawTestServer(cloud.handle) as plain, aiohttp.ClientSession() as cloud.http:
        cloud.plain, cloud.secure = f"http://127.0.0.1:{plain.port}", f"https://127.0.0.1:{secure.port}"
        for name, value in cloud.environment().items():
            monkeypatch.setenv(name, value)
        if kind == "GKE":
            # The library reads the variable once, as it is imported.
            monkeypatch.setattr("google.auth.compute_engine._metadata._GCE_METADATA_HOST", f"127.0.0.1:{plain.port}")
        renewal_of.cache_clear()
        try:
            yield cloud
        finally:
            renewal_of.cache_clear()
            cloud.answering.set()
            await secure.close()
