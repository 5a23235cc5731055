"""Bindings, found by what they select, enforce and promote from, so that a crowded namespace is not quadratic."""

from collections import Counter
from collections.abc import Callable, Mapping

from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.kube import kinds
from judgeguard.kube.table import Table, Tags

# No label's key can look like these.
_POLICY, _SELECTOR = " policy", " selector"


class BindingTable(Table[JudgeBinding]):
    def __init__(self, parse: Callable[[Json], JudgeBinding]) -> None:
        super().__init__(kinds.BINDINGS, parse, tags=_tags)
        # By namespace, the sets of keys in its bindings' matchLabels. There are few, however many the bindings.
        self._shapes: dict[str, Counter[frozenset[str]]] = {}
        self._promoting: dict[str, dict[tuple[str, str], JudgeBinding]] = {}

    def selecting(self, namespace: str, labels: Mapping[str, str]) -> list[JudgeBinding]:
        return [binding for binding in self.near(namespace, labels) if binding.spec.pod_selector.matches(labels)]

    def near(self, namespace: str, labels: Mapping[str, str]) -> list[JudgeBinding]:
        """Those whose matchLabels are among these."""
        shapes = (shape for shape in self._shapes.get(namespace, ()) if shape <= labels.keys())
        selectors = (_text({key: labels[key] for key in shape}) for shape in shapes)
        return [binding for selector in selectors for binding in self.having(namespace, {_SELECTOR: selector})]

    def of_policy(self, namespace: str, policy: str) -> list[JudgeBinding]:
        """Those that list it, or still enforce it."""
        return self.having(namespace, {_POLICY: policy})

    def promoting_from(self, namespace: str) -> list[JudgeBinding]:
        return list(self._promoting.get(namespace, {}).values())

    def _index(self, namespace: str, name: str, old: JudgeBinding | None, new: JudgeBinding | None) -> None:
        super()._index(namespace, name, old, new)
        shapes = self._shapes.pop(namespace, Counter())
        if old:
            shapes[frozenset(old.spec.pod_selector.match_labels)] -= 1
            if source := old.spec.rollout.promoted_from:
                del self._promoting[source.namespace][namespace, name]
        if new:
            shapes[frozenset(new.spec.pod_selector.match_labels)] += 1
            if source := new.spec.rollout.promoted_from:
                self._promoting.setdefault(source.namespace, {})[namespace, name] = new
        if shapes := +shapes:
            self._shapes[namespace] = shapes


def policy_names(binding: JudgeBinding) -> set[str]:
    return {entry.name for entry in binding.spec.policies} | {state.name for state in binding.status.own_policies}


def _tags(binding: JudgeBinding) -> Tags:
    labels = binding.spec.pod_selector.match_labels
    return [*labels.items(), (_SELECTOR, _text(labels)), *((_POLICY, name) for name in policy_names(binding))]


def _text(labels: Mapping[str, str]) -> str:
    return ",".join(f"{key}={labels[key]}" for key in sorted(labels))
