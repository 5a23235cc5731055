import json
from datetime import timedelta, timezone

import pytest

from judgeguard import clock
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError
from tests.support.commands import cli
from tests.support.manifests import policy, resource


def suspension(hours=1.0, **spec):
    until = (clock.now() + timedelta(hours=hours)).astimezone(timezone(timedelta(hours=-8))).isoformat()
    return resource("JudgeSuspension", "night", {"policy": "banking", "until": until, "reason": "Why."} | spec)


async def test_it_is_made_in_the_name_of_whoever_sends_it_and_cannot_be_edited(space, webhooks):
    await space.apply(policy())
    given = suspension(23.9)
    stamped = await webhooks.mutated("stamp", given, user="on-call")
    assert stamped["spec"]["suspendedBy"] == "on-call"
    assert (await webhooks.review("validate", stamped, user="on-call"))["warnings"] == []
    assert await webhooks.mutated("stamp", given, stamped, user="flux") == stamped
    assert "another's name" in await webhooks.denial("validate", stamped, user="other")
    assert await webhooks.denial("validate", stamped, user="backup-tool") == ""
    await space.apply(stamped)
    for edit in (suspension(2)["spec"], {"suspendedBy": "other"}, {"policy": "other"}):
        with pytest.raises(KubeError, match="cannot be edited"):
            await space.kube.patch(kinds.SUSPENSIONS, space.name, "night", {"spec": edit})


async def test_more_than_a_day_is_refused(webhooks):
    long = suspension(24.1, suspendedBy="author")
    assert "at most 24 hours" in await webhooks.denial("validate", long)
    assert "at most 24 hours" in cli("validate", "-f", "-", stdin=json.dumps(long)).stderr


async def test_one_that_suspends_nothing_is_let_in_with_warnings(webhooks):
    ended, unknown = (await webhooks.review("validate", suspension(-1, suspendedBy="author")))["warnings"]
    assert "has passed" in ended and "no JudgePolicy banking" in unknown


@pytest.mark.parametrize("until", ["30m", "2027-01-05T03:40:00", "2027-02-30T03:40:00Z", "9999-12-31T23:59:59-08:00"])
async def test_what_is_no_time_is_refused_by_the_api_server_and_by_validate(space, until):
    with pytest.raises(KubeError, match=r"spec\.until"):
        await space.apply(suspension(until=until))
    assert "spec.until" in cli("validate", "-f", "-", stdin=json.dumps(suspension(until=until))).stderr
