"""The gates that a namespace's labels impose on every binding in it. A mistyped value never lowers one."""

from collections.abc import Mapping

from judgeguard.api import names


def requires_evaluation(labels: Mapping[str, str]) -> bool:
    return labels.get(names.REQUIRE_EVALUATION_LABEL, "false").lower() != "false"


def protects_bindings(labels: Mapping[str, str]) -> bool:
    return labels.get(names.PROTECT_BINDINGS_LABEL, "false").lower() != "false"


def min_approvals(labels: Mapping[str, str]) -> int | None:
    """None if the label is not a number."""
    value = labels.get(names.MIN_APPROVALS_LABEL, "0")
    return int(value) if value.isdecimal() else None
