"""Upstreams and judges that are called as the pod, through the clouds' own libraries."""

import asyncio
import importlib
import json
import logging
import subprocess
import sys

import pytest
from yarl import URL

from judgeguard.api.spec.identity import WorkloadIdentity
from judgeguard.judge.identity import renewal
from judgeguard.judge.identity.base import Call, IdentityError
from judgeguard.judge.identity.signer import renewal_of
from tests.support.scripted_cloud import PROVIDERS, scripted_cloud
from tests.support.sidecar_rig import CHAT, eventually, user

EVERY_KIND = pytest.mark.parametrize("cloud", PROVIDERS, indirect=True)
EVERY_CLOUD = pytest.mark.parametrize("cloud", ["IRSA", "Entra", "GKE"], indirect=True)
HELLO = {"model": "m", "messages": [user("hello")]}


@pytest.fixture
async def cloud(request, tmp_path, monkeypatch):
    monkeypatch.setattr(renewal, "SHORTEST_PAUSE", 0.05)
    monkeypatch.setattr("botocore.utils.ContainerMetadataFetcher.SLEEP_TIME", 0)
    async with scripted_cloud(getattr(request, "param", "IRSA"), tmp_path, monkeypatch) as running:
        yield running


def serve(rig, cloud, *, judge=True, upstream=True, **identity):
    identity = cloud.identity | identity
    signed = {
        "identity": {"endpoint": cloud.gated(rig.judge.url)},
        "resolved": {"workload_identity": WorkloadIdentity.from_json(identity)},
    }
    options = {"url": cloud.gated(rig.upstream.url), "identity": identity}
    rig.serve(rig.policy(stage="Pre", **(signed if judge else {})), options=options if upstream else None)


def problems(rig):
    return [problem.message for problem in rig.sidecar._reporter.problems.current()]


@EVERY_KIND
async def test_the_judge_and_the_upstream_are_called_as_the_pod_and_nothing_shows_a_token(rig, cloud, caplog):
    caplog.set_level(logging.DEBUG)
    serve(rig, cloud)
    answers = await asyncio.gather(*(rig.chat(f"hello {number}") for number in range(5)), rig.chat("FORBIDDEN"))
    assert [answer.status for answer in answers] == [200] * 5 + [400]
    assert (len(cloud.tokens), cloud.turned_away, rig.judge.count, len(rig.upstream.calls)) == (1, 0, 6, 5)
    shown = caplog.text + rig.output.read_text()
    assert "scripted-cloud" not in shown
    assert cloud.assertion not in shown


@pytest.mark.parametrize(
    ("cloud", "identity", "scope"),
    [
        ("IRSA", {}, "eu-west-1/bedrock/aws4_request"),
        ("IRSA", {"region": "us-east-2", "service": "bedrock-agentcore"}, "us-east-2/bedrock-agentcore/aws4_request"),
        ("Entra", {}, "https://cognitiveservices.azure.com/.default"),
        ("Entra", {"scope": "api://gateway/.default"}, "api://gateway/.default"),
        ("GKE", {}, "https://www.googleapis.com/auth/cloud-platform"),
        ("GoogleFile", {"scope": "https://example.com/auth/judge"}, "https://example.com/auth/judge"),
    ],
    indirect=["cloud"],
)
async def test_what_a_token_is_for(rig, cloud, identity, scope):
    serve(rig, cloud, **identity)
    assert (await rig.chat("hello")).status == 200
    assert set(cloud.scopes) == {scope}


async def test_a_request_signed_for_the_sidecar_is_signed_again_whatever_its_path_query_and_size(rig, cloud):
    serve(rig, cloud, judge=False)
    theirs = {
        "Authorization": "AWS4-HMAC-SHA256 Credential=AGENT/20260101/eu-west-1/bedrock/aws4_request, Signature=0",
        "X-Amz-Date": "20260101T000000Z",
        "X-Amz-Security-Token": "AGENT",
        "X-Amz-Content-SHA256": "AGENT",
        "X-Amzn-Bedrock-Trace": "ENABLED",
        "X-Amz-Meta-Team": "two  spaces",
    }
    large = HELLO | {"padding": "x" * 300_000}
    assert (await rig.send(f"{CHAT}?b=a%20b:c&a=&X-Amz-Signature=AGENT", large, headers=theirs)).status == 200
    assert (await rig.send("/openai/models/anthropic.claude-v1%3A0", method="GET", headers=theirs)).status == 200
    assert "AGENT" not in str([(call["path"], call["headers"]) for call in rig.upstream.calls])
    assert rig.upstream.calls[0]["headers"]["x-amzn-bedrock-trace"] == "ENABLED"


@pytest.mark.parametrize("cloud", ["Entra"], indirect=True)
async def test_the_agents_own_key_is_not_sent_beside_the_token(rig, cloud):
    serve(rig, cloud, judge=False)
    theirs = {"api-key": "AGENT", "Authorization": "Bearer AGENT"}
    assert (
        await rig.send("/azure/openai/deployments/d/chat/completions?key=AGENT", HELLO, headers=theirs)
    ).status == 200
    assert "AGENT" not in str(rig.upstream.calls)


@EVERY_KIND
async def test_tokens_that_expire_in_mid_traffic_lose_no_call(rig, cloud):
    cloud.lifetime = 3
    serve(rig, cloud)
    assert (await rig.chat("hello")).status == 200
    last_of_the_first, sent = list(cloud.tokens)[-1], 0
    while cloud.is_live(last_of_the_first) or sent < 3:
        sent += 1
        answers = await asyncio.gather(*(rig.chat(f"hello {sent} {lane}") for lane in range(2)))
        assert [answer.status for answer in answers] == [200, 200], (answers[0].body, rig.records[-1])
        await asyncio.sleep(0.2)
    assert (await rig.chat("and after")).status == 200


@EVERY_CLOUD
async def test_a_token_that_is_revoked_is_replaced_from_the_rotated_file_and_loses_no_call(rig, cloud):
    serve(rig, cloud)
    assert (await rig.chat("hello")).status == 200
    cloud.rotate("the-second-token-of-the-pod")
    cloud.revoke()
    answers = await asyncio.gather(rig.chat("hello"), rig.chat("something new"), rig.chat("hello"))
    assert ([answer.status for answer in answers], len(cloud.tokens)) == ([200] * 3, 2)


async def test_calls_go_on_with_their_token_while_it_cannot_be_renewed(rig, cloud):
    serve(rig, cloud)
    assert (await rig.chat("hello")).status == 200
    cloud.status = 503
    kept = renewal_of("AWS", None)
    # As if half of its life had passed.
    kept._due = 0
    await eventually(lambda: kept._error)
    assert ((await rig.chat("something new")).status, problems(rig)) == (200, [])
    cloud.status = 200
    await eventually(lambda: len(cloud.tokens) == 2)


@pytest.mark.parametrize(
    ("host", "region"),
    [
        ("bedrock-runtime.eu-west-3.amazonaws.com", "eu-west-3"),
        ("bedrock-runtime-fips.us-gov-west-1.amazonaws.com", "us-gov-west-1"),
        ("vpce-0a1b-c2d3-us-east-1a.bedrock-runtime.us-east-1.vpce.amazonaws.com", "us-east-1"),
        ("bedrock-mantle.ap-southeast-2.api.aws", "ap-southeast-2"),
        ("gateway.example", "sa-east-1"),
    ],
)
async def test_the_region_is_the_hosts_or_else_the_pods(cloud, monkeypatch, host, region):
    token, identity = await renewal_of("AWS", None).token(), WorkloadIdentity(provider="AWS")
    with pytest.raises(IdentityError, match=r"set identity\.region"):
        token.authorise(Call("GET", URL("https://gateway.example"), {}, b""), identity)
    monkeypatch.setenv("AWS_REGION", "sa-east-1")
    signed = token.authorise(Call("GET", URL(f"https://{host}"), {}, b""), identity)
    assert f"/{region}/bedrock/aws4_request" in signed["Authorization"]


@EVERY_CLOUD
async def test_an_upstream_that_takes_no_token_is_heard_without_the_token_and_costs_one_fetch(rig, cloud):
    serve(rig, cloud, judge=False)
    cloud.accepts = lambda **call: False
    for _ in range(3):
        answer = await rig.chat("hello")
        assert answer.status in (401, 403)
        assert b"[redacted]" in answer.body
        assert b"scripted-cloud" not in answer.body
    assert (len(cloud.tokens), cloud.turned_away) == (2, 4)


@pytest.mark.parametrize("cloud", ["Entra"], indirect=True)
async def test_a_stream_that_quotes_the_token_is_redacted(rig, cloud):
    rig.serve(rig.policy(stage="Post"), options={"identity": cloud.identity})
    await eventually(lambda: cloud.tokens)
    error = json.dumps({"error": {"message": f"bad {next(iter(cloud.tokens))}"}})
    rig.upstream.queue.append([f"data: {error}\n\n".encode()])
    answer = await rig.chat("hello", stream=True)
    assert b"bad [redacted]" in answer.body


@EVERY_KIND
@pytest.mark.parametrize("status", [None, 503])
async def test_a_token_server_that_is_down_is_named_and_calls_resume_with_it(rig, cloud, status, caplog):
    cloud.status = status
    serve(rig, cloud, judge=False)
    answer = await rig.chat("hello")
    said = f"The upstream openai cannot use its {cloud.provider} identity, as the token server is unavailable"
    assert (answer.refusal, answer.headers["x-should-retry"]) == ((503, "missing_credential"), "true")
    assert said in answer.json["error"]["message"]
    assert (rig.judge.count, rig.upstream.calls) == (0, [])
    await eventually(lambda: said in " ".join(problems(rig)))
    assert cloud.assertion not in caplog.text + answer.body.decode()
    cloud.status = 200
    await eventually(lambda: not problems(rig))
    assert (await rig.chat("hello")).status == 200


@pytest.mark.parametrize(
    ("cloud", "code"),
    [("IRSA", "AccessDenied"), ("Entra", "AADSTS700213"), ("GoogleFile", "invalid_grant")],
    indirect=["cloud"],
)
async def test_a_token_server_that_refuses_is_shown_by_its_code_alone(rig, cloud, code, caplog):
    cloud.status = 400
    serve(rig, cloud, judge=False)
    answer = await rig.chat("hello")
    assert (answer.refusal, answer.headers["x-should-retry"]) == ((503, "missing_credential"), "false")
    assert f"the token server refused it ({code}): check" in answer.json["error"]["message"]
    assert cloud.assertion not in caplog.text + answer.body.decode()


@pytest.mark.parametrize(("status", "kind"), [(503, "Unavailable"), (400, "MissingCredential")])
async def test_a_judge_without_a_token_is_an_error_that_costs_nothing(rig, cloud, status, kind):
    cloud.status = status
    serve(rig, cloud, upstream=False)
    assert (await rig.chat("hello")).refusal == (503, "judge_unavailable")
    (record,) = await rig.recorded(1)
    assert (record["errorKind"], record["calls"]) == (kind, 0)
    assert record["error"].startswith("JudgeModel small-judge cannot use its AWS identity, as the token server")


async def test_a_token_server_that_hangs_holds_up_nothing_else(rig, cloud, monkeypatch):
    monkeypatch.setattr(renewal, "WAIT", 0.2)
    cloud.answering.clear()
    serve(rig, cloud, judge=False)
    assert "the token server is unavailable" in (await rig.chat("hello")).json["error"]["message"]
    assert (await rig.send("/v1/check", {"content": "hello", "scope": "Llm", "stage": "Pre"})).status == 200


@pytest.mark.parametrize(
    ("provider", "fix"),
    [("AWS", "IRSA or EKS Pod Identity"), ("Azure", "azure.workload.identity/use"), ("Google", "gcloud auth")],
)
async def test_no_identity_is_an_error_with_its_fix(rig, monkeypatch, provider, fix):
    # Imported before the variable goes, so that the library keeps the address that leads nowhere.
    importlib.import_module("google.auth.compute_engine")
    monkeypatch.delenv("GCE_METADATA_HOST")
    monkeypatch.setenv("PATH", "")
    renewal_of.cache_clear()
    rig.serve(rig.policy(), options={"identity": {"provider": provider}})
    message = (await rig.chat("hello")).json["error"]["message"]
    assert "none was found" in message
    assert fix in message
    assert rig.upstream.calls == []


@pytest.mark.parametrize("named", [False, True])
def test_a_login_that_is_no_file_starts_no_search_for_a_metadata_server(tmp_path, monkeypatch, named):
    searches, login = [], tmp_path / "application_default_credentials.json"
    monkeypatch.setattr(
        "google.auth._default._get_gce_credentials", lambda *_, **__: searches.append(1) or (None, None)
    )
    importlib.import_module("google.auth.compute_engine")
    monkeypatch.delenv("GCE_METADATA_HOST")
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    if named:
        monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(login))
    else:
        # What Docker leaves where it is told to mount a file that is not there.
        login.mkdir()
    with pytest.raises(IdentityError, match="GOOGLE_APPLICATION_CREDENTIALS"):
        importlib.import_module("judgeguard.judge.identity.google").fetch(None)
    assert searches == []


def test_a_sidecar_with_no_identity_loads_no_cloud_library():
    code = "import sys, judgeguard.sidecar.app, judgeguard.evaluation.__main__; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "judgeguard.judge.identity.signer" in loaded
    assert not {"botocore", "azure", "msal", "google.auth", "requests", "urllib3"} & set(loaded)
