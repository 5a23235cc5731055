"""The CRDs, the operator, its Lease, and the versions that run."""

import time
from collections.abc import Iterator
from datetime import datetime

from judgeguard import __version__, clock
from judgeguard.api.base import Json
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.kinds import KINDS
from judgeguard.api.names import API_VERSION
from judgeguard.doctor import webhooks
from judgeguard.doctor.diagnosis import Diagnosis, attempt, some
from judgeguard.doctor.judges import check_judges
from judgeguard.doctor.release import REINSTALL, RELEASE, find_operator, version_of
from judgeguard.kube import kinds
from judgeguard.kube.client import tolerate
from judgeguard.kube.connection import Connection
from judgeguard.manager.election import LEASE_SECONDS, RETRY_SECONDS

RENEWAL_WAIT = 3 * RETRY_SECONDS


def check_installation(cluster: Connection) -> Iterator[Diagnosis]:
    served = cluster.get(kinds.Kind(API_VERSION, ""), "", "") or {"resources": []}
    if missing := set(KINDS) - {resource["kind"] for resource in served["resources"]}:
        yield Diagnosis("crds", "problem", f"The cluster does not serve {', '.join(sorted(missing))}.", REINSTALL)
    else:
        yield Diagnosis("crds", "ok", f"All {len(KINDS)} kinds are served.")
    yield from attempt("operator", _operator(cluster))
    yield from attempt("webhooks", webhooks.check_configuration(cluster))
    if not missing:
        yield from attempt("admission", webhooks.try_resources(cluster))
        yield from attempt("injection", webhooks.try_pods(cluster))
        yield from attempt("judges", _in_use(cluster))


def _operator(cluster: Connection) -> Iterator[Diagnosis]:
    if (operator := find_operator(cluster)) is None:
        yield Diagnosis("operator", "problem", "The operator's Deployment is missing.", REINSTALL)
        return
    namespace, wanted = operator["metadata"]["namespace"], operator["spec"]["replicas"]
    ready = operator["status"].get("readyReplicas", 0)
    message = f"{ready} of {wanted} replicas are ready in {namespace}."
    if not wanted:
        yield Diagnosis("operator", "problem", message, f"kubectl -n {namespace} scale deploy/{RELEASE} --replicas=2")
    elif ready < wanted:
        fix = f"See why: kubectl -n {namespace} describe pods -l app.kubernetes.io/name={RELEASE}"
        yield Diagnosis("operator", "problem", message, fix)
    else:
        yield Diagnosis("operator", "ok", message)
    yield from attempt("lease", _lease(cluster, namespace))
    if (version := version_of(operator)) == __version__:
        yield Diagnosis("versions", "ok", f"This command and the operator are both {version}.")
    else:
        message = f"This command is {__version__}, and the operator is {version or 'of no stated version'}."
        yield Diagnosis("versions", "warning", message, "Install the command of the operator's release.")


def _lease(cluster: Connection, namespace: str) -> Iterator[Diagnosis]:
    def read() -> Json:
        return dict((cluster.get(kinds.LEASES, namespace, RELEASE) or {}).get("spec", {}))

    lease = read()
    renewed = lease.get("renewTime") if lease.get("holderIdentity") else None
    held = renewed and abs((clock.now() - datetime.fromisoformat(renewed)).total_seconds()) < LEASE_SECONDS
    if not held:
        # This machine's clock may be wrong, or the Lease may be changing hands.
        time.sleep(RENEWAL_WAIT)
        before, lease = lease, read()
        held = lease != before and lease.get("holderIdentity")
    if held:
        yield Diagnosis("lease", "ok", f"{lease['holderIdentity']} holds the Lease.")
    else:
        since = f"The Lease was last renewed at {renewed}" if renewed else "No replica holds the Lease"
        fix = f"Read the operator's log: kubectl -n {namespace} logs deploy/{RELEASE}"
        yield Diagnosis("lease", "problem", f"{since}, so no change is acted on.", fix)


def _in_use(cluster: Connection) -> Iterator[Diagnosis]:
    namespace, bindings = cluster.given_namespace or "", None
    with tolerate(403):
        bindings = cluster.all(JudgeBinding, namespace)
    if bindings is None:
        bindings = cluster.all(JudgeBinding, namespace := cluster.namespace)
        yield Diagnosis("judges", "unknown", f"You may not list bindings everywhere, so only {namespace} is checked.")
    yield from attempt("sidecars", _sidecar_versions(cluster, bindings))
    yield from check_judges(cluster, bindings, namespace)


def _sidecar_versions(cluster: Connection, bindings: list[JudgeBinding]) -> Iterator[Diagnosis]:
    running = {f"{b.namespace}/{state.pod}": state.version for b in bindings for state in b.status.sidecars}
    if not running or not (version := version_of(find_operator(cluster))):
        return
    # A status lists other versions first.
    unlisted = sum(binding.status.unlisted_sidecars or 0 for binding in bindings)
    if others := {pod: other for pod, other in running.items() if other != version}:
        message = f"The operator is {version}, but the sidecar is {some(others.values())} in {some(others)}."
        yield Diagnosis("sidecars", "warning", message, "Restart those pods.")
    else:
        yield Diagnosis(
            "sidecars", "ok", f"Every sidecar that reports is {version} ({len(running) + unlisted} in all)."
        )
