from datetime import timedelta

import pytest

from judgeguard.api import names
from judgeguard.controller.binding.refresh import WAITS, next_touch
from tests.support.objects import NOW, ago, pod_view


def touch(served="old", after=0, **fields):
    pod = pod_view(**{"sidecar_running": True} | fields)
    return next_touch(pod, config_id="new", served=served, updated=ago(0), now=NOW + timedelta(seconds=after))


def test_a_pod_that_never_catches_up_is_touched_a_few_times_and_then_left():
    elapsed, waits, annotations = 0, [], {}
    while step := touch(after=elapsed, annotations=annotations):
        waits.append(step[0])
        elapsed, annotations = elapsed + step[0], {names.REFRESH_ANNOTATION: step[1]}
        assert len(waits) < 10
    assert waits == [0, *WAITS]


@pytest.mark.parametrize(
    "fields", [{"served": "new"}, {"sidecar_running": False}, {"served": None, "created": ago(-5)}]
)
def test_a_pod_that_has_the_configuration_or_will_start_with_it_is_left(fields):
    assert touch(**fields) is None


def test_an_older_pod_that_has_not_reported_is_touched():
    assert touch(served=None, annotations={names.REFRESH_ANNOTATION: "for an earlier change"})[0] == 0
