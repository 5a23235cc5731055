"""What records keep for an incident: the texts of violations, the caller's request id, and who the end user was."""

import asyncio
import hmac

import pytest

from judgeguard.api.errors import InputError
from judgeguard.client import Client
from judgeguard.protocol.user_hash import user_hash
from judgeguard.sidecar.usage.problems import missing_keys
from tests.support.sidecar_rig import CHAT, configuration, user

KEY = "0123456789abcdef"
HASHED = "hmac-sha256:" + hmac.new(KEY.encode(), b"customer-4711", "sha256").hexdigest()
BODY = {"model": "m", "max_tokens": 9, "messages": [user("FORBIDDEN")]}
CHECK = {"scope": "Llm", "stage": "Pre", "content": "FORBIDDEN"}
HEADER = {"x-judgeguard-user": "customer-4711"}


async def test_only_a_violation_keeps_its_text_and_the_refusal_names_its_record(rig):
    rig.serve(rig.policy(stage="Pre"), audit={"content": "Violations"})
    await rig.chat("A private matter.")
    await rig.chat("JUDGE_ERROR")
    refused = await rig.chat("FORBIDDEN")
    *others, violated = await rig.recorded(3)
    assert [record["outcome"] for record in others] == ["passed", "error"]
    assert not any({"content", "context", "reason"} & record.keys() for record in others)
    assert (violated["id"], violated["content"]) == (refused.headers["x-judgeguard-decision"], "FORBIDDEN")
    assert violated["reason"]
    assert (await rig.send("/v1/check", CHECK)).json["decisions"][0]["content"] == "FORBIDDEN"


@pytest.mark.parametrize(("given", "kept"), [('req "17"', 'req "17"'), ("x" * 257, None), ("café", None), ("", None)])
async def test_each_record_of_a_call_has_its_request_id(rig, given, kept):
    answer = await rig.send(CHAT, BODY | {"messages": [user("Hello")]}, headers={"X-Request-Id": given})
    assert answer.status == 200
    assert [record.get("requestId") for record in await rig.recorded(2)] == [kept, kept]


async def test_the_end_user_is_found_where_each_api_names_them(rig):
    rig.keys["HASH_KEY"] = KEY
    rig.serve(rig.policy(stage="Pre", scopes=["Llm", "Embedding"]), audit={"userHashKey": "HASH_KEY"})
    calls = [
        (CHAT, BODY | {"user": "customer-4711"}, {}),
        (CHAT, BODY | {"user": "other"}, HEADER),
        ("/openai/responses", {"model": "m", "input": "FORBIDDEN", "safety_identifier": "customer-4711"}, {}),
        ("/openai/embeddings", {"model": "m", "input": "FORBIDDEN", "user": "customer-4711"}, {}),
        ("/anthropic/v1/messages", BODY | {"metadata": {"user_id": "customer-4711"}}, {}),
        ("/v1/check", CHECK, HEADER),
        *((CHAT, BODY | {"user": odd, "metadata": 7}, {}) for odd in (None, {"a": 1}, "x" * 1025)),
    ]
    for path, body, headers in calls:
        await rig.send(path, body, headers=headers)
    assert [record.get("userHash") for record in await rig.recorded(9)] == [HASHED] * 6 + [None] * 3
    assert "customer-4711" not in rig.output.read_text()


@pytest.mark.parametrize("audit", [{}, {"userHashKey": "HASH_KEY"}])
async def test_with_no_key_no_hash_is_kept_and_the_header_goes_no_further(rig, audit):
    rig.serve(rig.policy(stage="Pre"), audit=audit)
    assert (await rig.send(CHAT, BODY | {"messages": [user("Hello")]}, headers=HEADER)).status == 200
    assert "userHash" not in (await rig.recorded(1))[0]
    assert "customer-4711" not in str(rig.upstream.calls[0]["headers"])
    assert list(missing_keys(configuration([], rig.upstream, audit=audit), rig.keys.get)) == list(audit.values())


async def test_the_python_client_says_whose_check_it_is(rig):
    rig.keys["HASH_KEY"] = KEY
    rig.serve(rig.policy(), audit={"userHashKey": "HASH_KEY"})
    client, where = Client(rig.url), {"scope": "Llm", "stage": "Pre", "request_id": "req-17"}
    await client.acheck("Hello", user="zoë", **where)
    await asyncio.to_thread(client.check, "Hello", user="zoë", **where)
    await rig.chat("FORBIDDEN", user="zoë")
    assert [record["userHash"] for record in rig.records] == [user_hash(KEY, "zoë")] * 3
    assert [record.get("requestId") for record in rig.records] == ["req-17", "req-17", None]
    with pytest.raises(InputError, match="go in headers"):
        await client.acheck("Hello", user="a\r\nb: c", **where)
