"""kubectl's flags, apart from the others because the Kubernetes client is slow to import."""

import functools
from collections.abc import Callable
from typing import Any

import click

from judgeguard.kube.connection import Connection


def kubectl_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Passes the command a `cluster`."""

    @click.option("-n", "--namespace", metavar="NAME", help="The namespace. Unset, the context's.")
    @click.option("--kubeconfig", metavar="FILE", help="Unset, $KUBECONFIG or ~/.kube/config.")
    @click.option("--context", metavar="NAME", help="The kubeconfig's context.")
    @functools.wraps(command)
    def wrapper(namespace: str | None, kubeconfig: str | None, context: str | None, **others: Any) -> None:
        with Connection(namespace, kubeconfig, context) as cluster:
            command(cluster=cluster, **others)

    return wrapper
