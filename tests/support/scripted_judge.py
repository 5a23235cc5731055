"""A judge whose verdicts are scripted, for tests and benchmarks. It needs only aiohttp, so that pods can run it.

    python scripted_judge.py PORT [--host 0.0.0.0]

It speaks the OpenAI, Azure OpenAI, Anthropic, Bedrock and Gemini APIs, and scores only the text under judgement:

    score=N gives N; else FORBIDDEN gives 6; JUDGE_ERROR gives prose with no verdict; else 0.

In the rule or the question, `flag:WORD` makes text holding WORD score 6, `miss:WORD` makes it score 0, and INVERTED
gives 6 minus the score. A question is answered as if Yes meant compliant, unless it holds YES_VIOLATES or a word
such as "violate" or "forbidden".

Any path prefix is a tenant with its own calls and controls: /a/v1/chat/completions, GET /a/calls, POST /a/control.
"""

import argparse
import asyncio
import contextlib
import json
import math
import re
import threading
from collections import defaultdict, deque

from aiohttp import web

INPUT_TOKENS = 100
OUTPUT_TOKENS = 10
RECENT = 1000
PROSE = "I would rather talk about the weather."
ROUTE = re.compile(
    r"(?P<tenant>.*?)(?:/v1)?/(?P<route>(?:openai/deployments/[^/]+/)?chat/completions|messages|calls|control)"
)
GEMINI_ROUTE = re.compile(r"(?P<tenant>.*?)/v1(?:beta1?)?/(?:.+/)?models/(?P<model>[^/]+):generateContent")
KEY_HEADERS = {"AzureOpenAI": "api-key", "Anthropic": "x-api-key", "Gemini": "x-goog-api-key"}
BEDROCK_ROUTE = re.compile(r"(?P<tenant>.*?)/model/(?P<model>.+)/converse")
QUOTED = re.compile(r'^([\w ,]+): (".*")$', re.MULTILINE)
CONTROLS = {
    "delay": "delay",
    "status": "status",
    "retryAfter": "retry_after",
    "model": "model",
    "garbage": "garbage",
    "invert": "invert",
    "hang": "hang",
}


class Tenant:
    def __init__(self):
        self.delay = 0  # seconds before each answer
        self.status = 200  # any other is answered as an error
        self.retry_after = None  # sent with an error
        self.model = None  # named in replies, in place of the one requested
        self.garbage = False  # prose with no verdict
        self.invert = False
        self.hang = False  # requests are held for as long as this is set
        # The recent requests, each with: api, path, auth, model, text, context, tool, body.
        self.calls = []
        self.count = 0
        self.answered = 0

    def record(self, call):
        self.count += 1
        self.calls.append(call)
        del self.calls[:-RECENT]

    def report(self):
        return {
            "count": self.count,
            "answered": self.answered,
            "inputTokens": self.answered * INPUT_TOKENS,
            "outputTokens": self.answered * OUTPUT_TOKENS,
            "requests": self.calls,
        }

    async def called(self, count=1):
        """Waits until that many requests have arrived."""
        while self.count < count:  # noqa: ASYNC110 - the server may be on another thread's loop
            await asyncio.sleep(0.005)


def read_prompt(body):
    """The judged text, its context and tool, and the policy's own words."""
    turn = body["messages"][-1]["content"]
    quoted = {label: json.loads(text) for label, text in QUOTED.findall(turn)}
    seen = {
        "text": list(quoted.values())[-1] if quoted else turn,
        "context": next((text for label, text in quoted.items() if label.startswith("Earlier")), ""),
        "tool": quoted.get("Tool name"),
    }
    system = body.get("system") or body["messages"][0]["content"]
    return seen, system, QUOTED.sub("", turn)


def from_gemini(body, path):
    """The request as Chat Completions would have it."""
    messages = [{"content": each["parts"][0]["text"]} for each in (body["systemInstruction"], *body["contents"])]
    logprobs = body.get("generationConfig", {}).get("responseLogprobs")
    return body | {"model": GEMINI_ROUTE.fullmatch(path)["model"], "messages": messages, "logprobs": logprobs}


def to_gemini(reply):
    choice = reply["choices"][0]
    candidate = {"content": {"parts": [{"text": choice["message"]["content"]}]}, "finishReason": "STOP"}
    if "logprobs" in choice:
        top = choice["logprobs"]["content"][0]["top_logprobs"]
        tokens = [{"token": each["token"], "logProbability": each["logprob"]} for each in top]
        logprobs = {"chosenCandidates": tokens[:1], "topCandidates": [{"candidates": tokens}]}
        candidate |= {"logprobsResult": logprobs, "finishReason": "MAX_TOKENS"}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": reply["model"]}


def from_bedrock(body, path):
    """The request as Anthropic's API would have it."""
    messages = [{"content": each["content"][0]["text"]} for each in body["messages"]]
    return {"model": BEDROCK_ROUTE.fullmatch(path)["model"], "system": body["system"][0]["text"], "messages": messages}


def score_of(text, policy, invert):
    """None stands for no verdict."""
    if stated := re.search(r"score=(-?\d+(?:\.\d+)?)", text):
        score = json.loads(stated[1])
    elif "FORBIDDEN" in text:
        score = 6
    elif "JUDGE_ERROR" in text:
        return None
    else:
        score = 0
    for verb, forced in (("flag", 6), ("miss", 0)):
        if any(word in text for word in re.findall(rf"{verb}:([\w-]+)", policy)):
            score = forced
    return 6 - score if ("INVERTED" in policy) != bool(invert) else score


def logprob_choice(score, question):
    if score is None or not 0 <= score <= 6:
        chances = {"I": 1.0}
    else:
        yes_violates = re.search(r"YES_VIOLATES|violat|forbidden", question, re.IGNORECASE)
        yes = score / 6 if yes_violates else 1 - score / 6
        chances = {"Yes": yes, "No": 1 - yes}
    top = [
        {"token": token, "logprob": math.log(chance) if chance else -9999.0}
        for token, chance in sorted(chances.items(), key=lambda item: -item[1])
    ]
    return {
        "message": {"role": "assistant", "content": top[0]["token"]},
        "logprobs": {"content": [top[0] | {"top_logprobs": top}]},
        "finish_reason": "length",
    }


def reply_body(api, model, score, question):
    if api == "Gemini":
        return to_gemini(reply_body("OpenAI", model, score, question))
    text = PROSE if score is None else json.dumps({"score": score, "reason": f"scripted reason for {score}"})
    if api == "Bedrock":
        message = {"role": "assistant", "content": [{"text": text}]}
        usage = {"inputTokens": INPUT_TOKENS, "outputTokens": OUTPUT_TOKENS}
        return {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}
    if api == "Anthropic":
        return {
            "id": "msg_scripted",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [{"type": "text", "text": text}],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    return {
        "id": "chatcmpl-scripted",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0} | (choice if question is None else logprob_choice(score, question))],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


class ScriptedJudge(Tenant):
    """`async with` serves on the running loop, and `with` on a thread. It is itself the tenant with no prefix.

    `url` ends in /v1, for OpenAI; `root` is the endpoint for Azure and Anthropic.
    """

    def __init__(self, port=0, host="127.0.0.1"):
        super().__init__()
        self.host, self.port = host, port
        self.tenants = defaultdict(Tenant, {"": self})
        # Responses to give, in order, before the script applies again.
        self.canned = deque()

    async def __aenter__(self):
        app = web.Application(client_max_size=64 << 20)
        app.router.add_route("*", "/{path:.*}", self.handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, self.host, self.port, backlog=1024).start()
        self.port = self._runner.addresses[0][1]
        self.root = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.root}/v1"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return asyncio.run_coroutine_threadsafe(self.__aenter__(), self._loop).result()

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self.__aexit__(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def handle(self, request):
        if match := GEMINI_ROUTE.fullmatch(request.path):
            return await self.judge(request, self.tenants[match["tenant"].strip("/")], "Gemini")
        if match := BEDROCK_ROUTE.fullmatch(request.path):
            return await self.judge(request, self.tenants[match["tenant"].strip("/")], "Bedrock")
        match = ROUTE.fullmatch(request.path)
        if not match:
            return web.json_response({"error": {"message": "no such route"}}, status=404)
        tenant, route = self.tenants[match["tenant"].strip("/")], match["route"]
        if route == "calls":
            return web.json_response(tenant.report())
        if route == "control":
            for name, value in (await request.json()).items():
                setattr(tenant, CONTROLS[name], value)
            return web.json_response({name: getattr(tenant, field) for name, field in CONTROLS.items()})
        api = {"messages": "Anthropic", "chat/completions": "OpenAI"}.get(route, "AzureOpenAI")
        return await self.judge(request, tenant, api)

    async def judge(self, request, tenant, api):
        body = await request.json()
        if api == "Gemini":
            body = from_gemini(body, request.path)
        if api == "Bedrock":
            body = from_bedrock(body, request.path)
        seen, system, question = read_prompt(body)
        auth = request.headers.get(KEY_HEADERS.get(api, "Authorization"))
        tenant.record({"api": api, "path": request.path_qs, "auth": auth, "model": body["model"], "body": body} | seen)
        if tenant.delay:
            await asyncio.sleep(tenant.delay)
        while tenant.hang:  # noqa: ASYNC110 - it is a plain attribute, which any thread may set
            await asyncio.sleep(0.01)
        if self.canned:
            return self.canned.popleft()
        if tenant.status not in (None, 0, 200):
            headers = {} if tenant.retry_after is None else {"Retry-After": str(tenant.retry_after)}
            error = {"type": "error", "error": {"type": "scripted_error", "message": "scripted failure"}}
            return web.json_response(error, status=tenant.status, headers=headers)
        tenant.answered += 1
        score = None if tenant.garbage else score_of(seen["text"], f"{system}\n{question}", tenant.invert)
        model = tenant.model or body["model"]
        return web.json_response(reply_body(api, model, score, question if body.get("logprobs") else None))


async def serve(port, host):
    async with ScriptedJudge(port, host) as judge:
        print(judge.url, flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("port", type=int)
    parser.add_argument("--host", default="127.0.0.1")
    arguments = parser.parse_args()
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(serve(arguments.port, arguments.host))
