"""kubectl's flags, apart from the others because the Kubernetes client is slow to import."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import click

from judgeguard.kube.connection import Connection
from judgeguard.kube.kubeconfig import KubectlFlags


def kubectl_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the command a `cluster`."""

    @click.option("-n", "--namespace", metavar="NAME", help="The namespace. Unset, the context's.")
    @click.option("--kubeconfig", metavar="FILE", help="Unset, $KUBECONFIG or ~/.kube/config.")
    @click.option("--context", metavar="NAME", help="The kubeconfig's context.")
    @click.option("--as", "as_user", metavar="USER", help="Impersonate this user.")
    @click.option("--as-group", "as_groups", multiple=True, metavar="GROUP", help="And this group. May be repeated.")
    @click.option("--as-uid", metavar="UID", help="And this UID.")
    @functools.wraps(command)
    def wrapper(namespace: str | None, **others: Any) -> None:
        flags = {field.name: others.pop(field.name) for field in dataclasses.fields(KubectlFlags)}
        with Connection(namespace, **flags) as cluster:
            command(cluster=cluster, **others)

    return wrapper
