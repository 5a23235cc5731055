"""The indexes find all that a look at the whole namespace would."""

from hypothesis import given, settings
from hypothesis import strategies as st

from judgeguard.api import names
from judgeguard.controller.binding.census import Census
from judgeguard.controller.runtime.store import Store
from tests.support import manifests, objects

KEYS, VALUES = st.sampled_from("abc"), st.sampled_from("xy")
LABELS = st.dictionaries(KEYS, VALUES)
EXPRESSION = st.fixed_dictionaries({"key": KEYS, "operator": st.sampled_from(["Exists", "DoesNotExist"])})
SELECTOR = st.fixed_dictionaries({"matchLabels": LABELS, "matchExpressions": st.lists(EXPRESSION, max_size=1)})
NAME = st.sampled_from("pqrs")


def stored(manifest, version):
    place = {"namespace": "team", "uid": manifest["metadata"]["name"], "creationTimestamp": objects.ago(60)}
    return manifest | {"metadata": manifest["metadata"] | place | {"resourceVersion": str(version)}}


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(NAME, SELECTOR), max_size=8), st.lists(st.tuples(NAME, LABELS, NAME), max_size=8))
def test_a_census_of_what_is_around_a_binding_is_that_of_its_namespace(edits, pods):
    store = Store()
    for version, (name, selector) in enumerate(edits):
        store.bindings.put(stored(manifests.binding(name, podSelector=selector), version))
    for version, (name, labels, carried) in enumerate(pods):
        sidecar = {"initContainers": [{"name": names.CONTAINER}]}
        store.pods.put(stored(objects.pod(name, labels | {names.BINDING_LABEL: carried}, **sidecar), version))

    def gist(census):
        return {pod.name for pod in census.selected}, {pod.name for pod in census.carrying}, census.rivals

    for binding in store.bindings:
        around = Census.take(binding, store.pods_around(binding), store.bindings_around(binding))
        assert gist(around) == gist(Census.take(binding, list(store.pods), list(store.bindings)))
    for pod in store.pods:
        selecting = {binding.name for binding in store.bindings if binding.spec.pod_selector.matches(pod.labels)}
        assert {binding.name for binding in store.bindings.selecting("team", pod.labels)} == selecting
