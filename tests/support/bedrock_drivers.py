"""boto3 and AnthropicBedrock behind the interface of `sdk_drivers`. Both sign with keys that Bedrock does not know."""

import asyncio
import json
from contextlib import closing
from functools import cache

import anthropic
import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

from tests.support.scripted_bedrock import CLAUDE, payloads
from tests.support.sdk_drivers import Anthropic, Seen

KEYS = ("AKIDAGENT", "secret-of-the-agent", "session-of-the-agent")
REGION = "eu-west-1"
ERRORS = (ClientError, anthropic.APIError)


@cache
def _session():
    return boto3.Session(*KEYS, region_name=REGION)


def put_together(events):
    """As the examples in AWS's guide do, which pay no heed to a block's index."""
    seen, arguments = Seen(), []
    for event in events:
        if use := event.get("contentBlockStart", {}).get("start", {}).get("toolUse"):
            arguments.append([use["name"], ""])
        delta = event.get("contentBlockDelta", {}).get("delta", {})
        seen.text += delta.get("text", "")
        if "toolUse" in delta:
            arguments[-1][1] += delta["toolUse"]["input"]
    return Seen(seen.text, [tuple(call) for call in arguments])


class Converse:
    def __init__(self, url, **config):
        self.attempts, self.received = 0, bytearray()
        self.client = _session().client(
            "bedrock-runtime", endpoint_url=f"{url}/bedrock", config=Config(proxies={}, read_timeout=30, **config)
        )
        self.client.meta.events.register("before-send", self._count)

    def _count(self, **_):
        self.attempts += 1

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        self.client.close()

    def _noted(self, given):
        self.received += repr(given).encode()
        return given

    async def call(self, operation, **request):
        """The reply, or the events of a stream."""

        def run():
            reply = getattr(self.client, operation)(**{"modelId": CLAUDE} | request)
            if "stream" not in operation:
                return self._noted(json.load(reply["body"]) if "body" in reply else reply)
            with closing(reply.get("stream") or reply["body"]) as events:
                return [self._noted(json.loads(e["chunk"]["bytes"]) if "chunk" in e else e) for e in events]

        return await asyncio.to_thread(run)

    async def ask(self, text, *, stream=False, result=None):
        messages = [{"role": "user", "content": [{"text": text}]}]
        if result:
            call = {"toolUse": {"toolUseId": "call_0", "name": "lookup", "input": {}}}
            answer = {"toolResult": {"toolUseId": "call_0", "content": [{"text": result}]}}
            messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]
        operation = "converse_stream" if stream else "converse"
        reply = await self.call(operation, system=[{"text": "Be brief."}], messages=messages)
        if stream:
            seen = put_together(reply)
            return Seen(seen.text, [(name, json.loads(arguments)) for name, arguments in seen.calls])
        blocks = reply["output"]["message"]["content"]
        calls = [(block["toolUse"]["name"], block["toolUse"]["input"]) for block in blocks if "toolUse" in block]
        return Seen("".join(block.get("text", "") for block in blocks), calls)


class AnthropicBedrock(Anthropic):
    def connect(self, url):
        keys = dict(zip(("aws_access_key", "aws_secret_key", "aws_session_token"), KEYS, strict=True))
        return anthropic.AsyncAnthropicBedrock(
            base_url=f"{url}/bedrock", aws_region=REGION, http_client=self.http, **keys
        )

    async def ask(self, text, *, stream=False, result=None):
        start = len(self.received)
        try:
            return await super().ask(text, stream=stream, result=result)
        finally:
            if self.received[start : start + 1] == b"\0":
                self.received[start:] = json.dumps(payloads(self.received[start:]), ensure_ascii=False).encode()


DRIVERS = [Converse, AnthropicBedrock]


def refusal(error):
    """The status, code and message of an SDK's exception. One inside a stream has no status."""
    if isinstance(error, anthropic.APIError):
        said = error.body["error"]
        return error.status_code if "code" in said else None, said.get("code", said["type"]), said["message"]
    said = error.response["Error"]
    return error.response.get("ResponseMetadata", {}).get("HTTPStatusCode"), said["Code"], said["Message"]
