"""From a JudgeSuspension to the sidecars' file, the binding's status and the commands."""

import asyncio
import json
from datetime import timedelta

import pytest
import yaml

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.status.suspension import SuspensionSpan
from judgeguard.controller.binding import suspensions
from judgeguard.controller.runtime.queue import Key, Queue
from judgeguard.controller.runtime.store import Store
from judgeguard.controller.runtime.triggers import Triggers
from judgeguard.kube import kinds
from judgeguard.protocol import compatibility
from tests.support import manifests
from tests.support.commands import cli


def suspension(name="night", minutes=30, **spec):
    until = clock.stamp(clock.now() + timedelta(minutes=minutes))
    fields = {"policy": "banking", "until": until, "reason": "Blocks\ncustomers.", "suspendedBy": "on-call"}
    return manifests.resource("JudgeSuspension", name, fields | spec)


def stored(manifest, namespace, **fields):
    metadata = {"namespace": namespace, "resourceVersion": "1", "creationTimestamp": clock.stamp(clock.now())}
    return manifest | {"metadata": manifest["metadata"] | metadata, **fields}


@pytest.fixture
def command(server, operator):
    return lambda *words: asyncio.to_thread(cli, *words, "-n", operator.space.name, "--kubeconfig", server.kubeconfig)


async def reasons(operator):
    return [event["reason"] for event in await operator.space.all(kinds.EVENTS) if "Suspen" in event["reason"]]


async def test_it_reaches_the_sidecars_outlasts_a_sync_and_is_remembered_once_it_is_deleted(operator, command):
    digest = await operator.activate()
    made = await command("suspend", "banking", "--for", "30m", "--reason", "Blocks customers.", "--apply")
    assert made.exit_code == 0 and "Bindings here that enforce it: agent" in made.stderr
    await operator.apply_policy()
    await operator.apply_binding()
    await operator.settle()
    file = (await operator.space.get(kinds.CONFIG_MAPS, names.config_map_name("agent")))["data"][names.CONFIG_FILE]
    config, status = compatibility.read(file)[0], (await operator.binding()).status
    (told,) = config.suspensions
    assert 29 * 60 < (told.until - clock.now()).total_seconds() <= 30 * 60
    assert (config.policies[0].configuration.digest, status.health().state) == (digest, "Ready")
    assert "PolicySuspended: banking only logs until" in (await command("status")).stdout
    # The oldest sidecar could not end it, so it goes on enforcing, and says that it serves only a part.
    oldest = {field: value for field, value in json.loads(file).items() if field != "newer"}
    assert compatibility.oldest_reads(oldest) and oldest["id"].endswith(compatibility.PARTIAL)
    assert oldest["policies"] == config.content()["policies"]

    assert told.name in (await command("resume", "banking")).stdout
    await operator.settle()
    assert (await operator.config()).suspensions == []
    assert (await operator.binding()).status.condition("Suspended") is None
    assert sorted(await reasons(operator)) == ["PolicySuspended", "SuspensionEnded"]
    (revision,) = json.loads((await command("history", "-o", "json")).stdout)["policies"][0]["revisions"]
    assert [(each["name"], each["ended"]) for each in revision["suspensions"]] == [(told.name, True)]
    assert f"({told.name}): Blocks customers." in (await command("history")).stdout
    assert (await command("resume", "banking")).exit_code == 1


async def test_the_longest_counts_and_status_follows_the_clock(operator, monkeypatch):
    await operator.activate()
    for name, minutes in (("short", 5), ("long", 30), ("past", -5)):
        await operator.space.apply(suspension(name, minutes))
    await operator.settle()
    (span,) = (await operator.binding()).status.suspensions
    assert span.words() == f"until {span.until}, by on-call (long): Blocks customers."
    later = clock.now() + timedelta(minutes=45)
    monkeypatch.setattr(clock, "now", lambda: later)
    await operator.settle()
    assert (await operator.binding()).status.suspensions == [span.model_copy(update={"ended": True})]
    assert (await operator.config()).suspensions == []


async def test_it_reaches_the_sidecars_though_the_status_cannot_be_written(operator):
    await operator.activate()
    await operator.space.apply(suspension())
    await operator.relist()
    operator.kube.failure = "/status", False
    await operator.reconcile("binding")
    file = (await operator.space.get(kinds.CONFIG_MAPS, names.config_map_name("agent")))["data"][names.CONFIG_FILE]
    assert [each.name for each in compatibility.read(file)[0].suspensions] == ["night"]


async def test_suspend_prints_a_manifest_and_refuses_what_would_do_nothing(operator, command):
    await operator.apply_policy()
    printed = await command("suspend", "banking", "--for", "24h", "--reason", "No: it is *wrong*.")
    assert cli("validate", "-f", "-", stdin=printed.stdout).exit_code == 0
    assert yaml.safe_load(printed.stdout)["spec"]["reason"] == "No: it is *wrong*."
    for policy, length, reason, words in [
        ("bankng", "1h", "r", "there are: banking"),
        ("security/no-cards", "1h", "r", "give no-cards -n security"),
        ("banking", "1h", " ", "--reason: say why"),
        *(("banking", length, "r", "from 1s to 24h") for length in ("24h1s", "30", "0s", "-5m", "1d")),
    ]:
        result = await command("suspend", policy, f"--for={length}", "--reason", reason, "--apply")
        assert result.exit_code == 2 and words in result.stderr
    assert await operator.space.all(kinds.SUSPENSIONS) == []


async def test_only_one_in_its_own_namespace_suspends_a_mandated_policy():
    store, queue, policies = Store(), Queue(), ["banking", "security/banking"]
    mandate = {"namespaceSelector": {}, "policies": [{"namespace": "security", "name": "banking"}]}
    store.mandates.put(stored(manifests.resource("JudgeMandate", "all", mandate), ""))
    store.namespaces.put(stored({"metadata": {"name": "shop", "labels": {"kubernetes.io/metadata.name": "shop"}}}, ""))
    store.bindings.put(stored(manifests.binding(), "shop"))
    store.suspensions.put(stored(suspension("tenants"), "shop"))
    assert list(suspensions.of_policies(store, "shop", policies, clock.now())) == ["banking"]

    Triggers(store, queue)
    store.suspensions.put(stored(suspension("owners"), "security"))
    assert Key("binding", "shop", "agent") in queue._waiting
    found = suspensions.of_policies(store, "shop", policies, clock.now())
    assert [each.name for each in found.values()] == ["tenants", "owners"]


def test_one_that_got_past_admission_still_ends_after_a_day():
    store = Store()
    store.suspensions.put(stored(suspension(minutes=10**6), "shop"))
    found = [suspensions.of_policies(store, "shop", ["banking"], clock.now() + timedelta(hours=h)) for h in (23, 24)]
    assert list(map(len, found)) == [1, 0]


def test_status_keeps_the_latest_that_have_ended():
    fields = {"policy": "banking", "reason": "r", "since": "2026", "until": "2026"}
    known = [SuspensionSpan(name=str(number), ended=number > 0, **fields) for number in range(21)]
    assert [span.name for span in suspensions.next_spans(known, {}, clock.now())] == list(map(str, range(20)))
