import pytest

from judgeguard.api import names
from judgeguard.controller.binding.census import Census
from judgeguard.injection.pod import fingerprint
from tests.support.books import Account
from tests.support.objects import binding, caller, pod_view, report


def guarded(name, labels=None, injected=None, **fields):
    labels = {"app": "agent", names.BINDING_LABEL: "agent"} | (labels or {})
    annotations = {names.INJECTED_ANNOTATION: injected or fingerprint(binding())}
    return pod_view(name, labels=labels, annotations=annotations, has_sidecar=True, **fields)


def test_pods_are_counted_by_what_their_sidecars_last_reported():
    account = Account(binding())
    for pod, instance, config in (("current", "a", "old"), ("current", "b", "new"), ("behind", "a", "old")):
        account.count(caller(pod), report(instance=instance, config_id=config))
    pods = [
        *map(guarded, ("current", "behind", "silent")),
        *(pod_view("bare"), guarded("outdated", injected="other"), guarded("relabelled", {"app": "other"})),
        *(guarded("done", finished=True), guarded("leaving", terminating=True), guarded("job", {names.JOB_LABEL: "j"})),
    ]
    census = Census.take(account.shown(), pods, [])
    counts = census.counts("new")
    assert (counts.selected, counts.guarded, counts.on_active_digest) == (5, 4, 1)
    assert [pod.name for pod in census.misfits()] == ["bare", "outdated"]
    assert [pod.name for pod in census.strays()] == ["relabelled"]


def test_a_pod_whose_variables_lead_around_its_sidecar_is_unguarded_and_alone_in_being_rolled():
    census = Census.take(binding(), [guarded("a"), guarded("b", bypasses=("OPENAI_API_BASE",))], [])
    finding = census.guarded_finding()
    assert (census.counts(None).guarded, [pod.name for pod in census.misfits()]) == (1, ["b"])
    assert (finding.reason, "in b, by OPENAI_API_BASE" in finding.message) == ("UnguardedPods", True)


@pytest.mark.parametrize(
    ("pods", "reason"),
    [
        ([], "NoPodsSelected"),
        ([guarded("a")], "AllGuarded"),
        ([guarded("a"), pod_view("b")], "UnguardedPods"),
        ([guarded("a", {names.BINDING_LABEL: "other"})], "UnguardedPods"),
        ([guarded("a", injected="other")], "OutdatedPods"),
    ],
)
def test_the_finding_names_what_is_wrong_with_the_pods(pods, reason):
    assert Census.take(binding(), pods, []).guarded_finding().reason == reason


@pytest.mark.parametrize(
    ("selector", "pods", "conflicts"),
    [
        ({}, [], True),
        ({"app": "agent", "tier": "web"}, [], True),
        ({"app": "other"}, [], False),
        ({"tier": "web"}, [guarded("a")], False),
        ({"tier": "web"}, [guarded("a", {"tier": "web"})], True),
    ],
)
def test_two_bindings_conflict_when_they_must_or_do_share_a_pod(selector, pods, conflicts):
    other = binding("other", podSelector={"matchLabels": selector})
    assert bool(Census.take(binding(), pods, [binding(), other]).conflict()) == conflicts
