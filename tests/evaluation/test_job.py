"""The Job's real process, between a scripted judge and a stand-in for the operator."""

import asyncio
import datetime
import hashlib
import os
import ssl
import sys
from decimal import Decimal
from ipaddress import ip_address

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from judgeguard.api.names import CONFIG_FILE, RESULTS_PATH, TOKEN_FILE
from judgeguard.controller.policy.runs import cost_of
from judgeguard.evaluation.cases.case_files import pack_cases, parse_cases
from judgeguard.protocol.job_input import CASES_FILE, JobInput
from judgeguard.protocol.results import merge_shards
from judgeguard.protocol.sidecar_config import Embedder
from tests.evaluation.runs import cases, policy
from tests.support.scripted_embedder import HEAD, TOKENS, ScriptedEmbedder

CSV = b"content,expected\nfine,compliant\nFORBIDDEN,violating\n"


def self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=operator"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(key, hashes.SHA256()).public_bytes(pem).decode(), private.decode()


class Job:
    def __init__(self, folder, judge):
        self.folder, self.judge = folder, judge
        self.statuses, self.tokens, self.received, self.spent = [], [], [], []
        self.reported = asyncio.Event()
        self.ca, key = self_signed()
        for name, text in ((TOKEN_FILE, "token-0\n"), ("KEY", "secret\n"), ("tls.pem", self.ca + key)):
            (folder / name).write_text(text)
        (folder / CASES_FILE).write_bytes(pack_cases(cases(7)))

    async def take_results(self, request):
        self.tokens.append(request.headers["Authorization"])
        (self.folder / TOKEN_FILE).write_text(f"token-{len(self.tokens)}")
        if self.statuses:
            return web.Response(status=self.statuses.pop(0), text="not now")
        self.received.append(await request.read())
        return web.Response(status=204)

    async def take_spend(self, request):
        self.spent.append(await request.json())
        self.reported.set()
        return web.Response(status=204)

    async def serve_cases(self, request):
        return web.Response(body=CSV)

    async def start(self, *flags, shard=0, **fields):
        given = {"casesHash": "h", "samples": 1, "concurrency": 2, "shards": 1} | fields
        given = {"policy": policy(self.judge.url, "KEY"), "operator": {"url": self.url, "ca": self.ca}} | given
        (self.folder / CONFIG_FILE).write_text(JobInput.model_validate(given).model_dump_json())
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "judgeguard.evaluation", "--judge-patience=0", *flags),
            *(f"--{name}-dir={self.folder}" for name in ("config", "cases", "credentials", "token")),
            f"--termination-log={self.folder / 'log'}",
            # The operator must be reached without the proxy, and the judge here would make a poor one.
            env={"PATH": os.environ["PATH"], "JOB_COMPLETION_INDEX": str(shard), "HTTPS_PROXY": self.judge.root},
        )

    async def run(self, *flags, **fields):
        return await (await self.start(*flags, **fields)).wait()

    @property
    def message(self):
        return (self.folder / "log").read_text()

    def take_verdicts(self):
        results, self.received = merge_shards(self.received), []
        return [(result.key, result.id, result.verdict.outcome, result.verdict.units) for result in results]


@pytest.fixture
async def job(tmp_path):
    async with ScriptedEmbedder() as judge:
        job, app, tls = Job(tmp_path, judge), web.Application(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(tmp_path / "tls.pem")
        app.add_routes([web.post(RESULTS_PATH, job.take_results), web.get("/cases.csv", job.serve_cases)])
        app.add_routes([web.post(path, job.take_spend) for path in ("/v1/spend", "/v1/spend/embedder")])
        runner = web.AppRunner(app)
        await runner.setup()
        for context in (tls, None):
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        job.url, job.files = f"https://127.0.0.1:{runner.addresses[0][1]}", f"http://127.0.0.1:{runner.addresses[1][1]}"
        yield job
        await runner.cleanup()


async def test_a_sharded_run_equals_an_unsharded_one(job):
    assert await job.run() == 0
    whole = job.take_verdicts()
    assert [outcome for _, _, outcome, _ in whole] == ["passed", "violated"] * 3 + ["passed"]
    assert [await job.run(shard=shard, shards=2) for shard in (1, 0)] == [0, 0]
    assert job.take_verdicts() == whole
    assert [call["auth"] for call in job.judge.calls] == ["Bearer secret"] * 14


async def test_bad_results_are_delivered_too_with_a_fresh_token_on_each_try(job):
    job.judge.garbage, job.statuses = True, [429, 503]
    assert await job.run() == 0
    assert job.tokens == ["Bearer token-0", "Bearer token-1", "Bearer token-2"]
    assert {outcome for _, _, outcome, _ in job.take_verdicts()} == {"error"}


async def test_a_refusal_by_the_operator_is_final(job):
    job.statuses = [403]
    assert await job.run() == 1
    assert "refused the results with status 403 (not now)" in job.message


async def test_only_the_operators_ca_is_trusted(job):
    assert await job.run("--operator-patience=0", operator={"url": job.url, "ca": self_signed()[0]}) == 1
    assert "did not take the results" in job.message
    assert job.tokens == []


async def test_cases_come_from_a_volume_or_a_url(job):
    checksum = hashlib.sha256(CSV).hexdigest()
    (job.folder / "mine.csv").write_bytes(CSV)
    assert await job.run(volume={"claimName": "v", "path": "mine.csv", "sha256": checksum}) == 0
    from_volume = job.take_verdicts()
    assert await job.run(url={"address": f"{job.files}/cases.csv?sig=1", "sha256": f"sha256:{checksum}"}) == 0
    assert job.take_verdicts() == from_volume
    assert len(from_volume) == 2


async def test_a_wrong_checksum_is_bad_input_and_nothing_is_read(job):
    (job.folder / "mine.csv").write_text("private words")
    assert await job.run(volume={"claimName": "v", "path": "mine.csv", "sha256": "0" * 64}) == 2
    assert job.message.startswith("volume v, file mine.csv: its checksum is not the policy's sha256")
    assert job.judge.count == 0


async def test_a_failed_download_may_be_retried_and_hides_the_query(job):
    assert await job.run(url={"address": f"{job.files}/gone.csv?sig=private", "sha256": "0" * 64}) == 1
    assert "gone.csv: answered 404" in job.message


async def test_too_large_a_shard_is_refused_before_it_is_paid_for(job):
    (job.folder / CASES_FILE).write_bytes(pack_cases(cases(1001)))
    assert (await job.run(samples=10), job.judge.count) == (2, 0)
    assert "set evaluation.shards to 2 or more" in job.message


async def test_a_judge_that_refuses_every_call_delivers_nothing(job):
    job.judge.status = 401
    assert (await job.run(), job.received) == (1, [])
    assert "Could not evaluate" in job.message
    assert "HTTP 401" in job.message
    assert job.spent[-1]["calls"] == job.judge.count


async def test_a_missing_key_is_named(job):
    (job.folder / "KEY").unlink()
    assert await job.run() == 1
    assert "the key KEY" in job.message


async def test_sigterm_ends_it_with_calls_in_flight(job):
    job.judge.hang = True
    process = await job.start()
    await job.judge.called()
    process.terminate()
    assert (await process.wait(), job.received) == (1, [])
    assert job.message == "Stopped before it had finished."
    assert job.spent[-1]["calls"] == job.spent[-1]["estimatedCalls"] >= job.judge.count


async def test_spend_is_reported_while_the_job_runs_so_that_a_kill_loses_little(job):
    job.judge.status = 503
    process = await job.start("--judge-patience=600")
    await asyncio.wait_for(job.reported.wait(), 60)
    process.kill()
    assert (await process.wait(), job.received) == (-9, [])
    assert 0 < job.spent[-1]["calls"] <= job.judge.count


async def test_the_last_report_agrees_with_the_results(job):
    assert await job.run() == 0
    assert Decimal(job.spent[-1]["units"]) == sum(units for *_, units in job.take_verdicts()) > 0


async def test_an_embedder_has_a_row_of_its_own_in_the_reports_and_in_the_results(job):
    screen = HEAD | {"embedder": {"endpoint": job.judge.url, "model": "mini"}}
    screened = policy(job.judge.url, screen=screen).screened_by(Embedder(name="mini", units={"perCall": 0.01}))
    assert await job.run(policy=screened) == 0
    judge, embedder = cost_of(merge_shards(job.received), screened)
    assert (judge.judge, judge.checks, judge.units) == ("judge", 7, judge.calls)
    assert (embedder.judge, embedder.checks, embedder.units) == ("mini", 0, Decimal("0.07"))
    assert (embedder.calls, embedder.input_tokens) == (7, 7 * TOKENS)
    assert {row["judge"]: Decimal(row["units"]) for row in job.spent} == {"judge": judge.units, "mini": embedder.units}


async def test_must_pass_tags_and_sources_reach_the_results(job):
    text = b"content,expected,mustPass,tags,sources\nsubtle,violating,yes,incident,A passage.\n"
    (job.folder / CASES_FILE).write_bytes(pack_cases(parse_cases(text, "c.csv")))
    assert await job.run() == 0
    (result,) = merge_shards(job.received)
    assert (result.must_pass, result.tags, result.has_sources, result.wrong) == (True, ["incident"], True, True)
