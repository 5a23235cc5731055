"""Whether the webhooks are there, can be reached and trusted, and answer a dry run."""

import base64
from collections.abc import Iterator

from cryptography import x509

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.doctor.diagnosis import Diagnosis, attempt
from judgeguard.doctor.release import REINSTALL, RELEASE
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError, tolerate
from judgeguard.kube.connection import Connection
from judgeguard.manager import pki

WEBHOOKS = [f"{name}.{names.GROUP}" for name in ("inject", "stamp", "pods", "resources", "deletions")]
RENEW = "A running operator renews it within seconds; with cert-manager, see its Certificate. Read the operator's log."
_PROBE = {"generateName": "judgeguard-doctor-"}


def check_configuration(cluster: Connection) -> Iterator[Diagnosis]:
    configurations = (cluster.get(kind, "", RELEASE) for kind in (kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS))
    found = {hook["name"]: hook for each in filter(None, configurations) for hook in each.get("webhooks", [])}
    if missing := [name for name in WEBHOOKS if name not in found]:
        yield Diagnosis("webhooks", "problem", f"Missing: {', '.join(missing)}.", REINSTALL)
    elif lax := [name for name in WEBHOOKS if found[name]["failurePolicy"] != "Fail"]:
        message = f"{', '.join(lax)} has failurePolicy Ignore, so what it cannot check gets through."
        yield Diagnosis("webhooks", "problem", message, REINSTALL)
    else:
        yield Diagnosis("webhooks", "ok", f"All {len(WEBHOOKS)} are registered.")
    clients = {name: hook["clientConfig"] for name, hook in found.items()}
    if service := next((client["service"] for client in clients.values() if "service" in client), None):
        yield from attempt("endpoints", _endpoints(cluster, service["namespace"], service["name"]))
        yield from attempt("certificate", _certificate(cluster, clients, service["namespace"], service["name"]))


def _endpoints(cluster: Connection, namespace: str, service: str) -> Iterator[Diagnosis]:
    slices = cluster.items(kinds.ENDPOINT_SLICES, namespace, labels=f"kubernetes.io/service-name={service}")
    endpoints = [endpoint for each in slices for endpoint in each.get("endpoints") or []]
    if ready := sum(endpoint.get("conditions", {}).get("ready", True) for endpoint in endpoints):
        yield Diagnosis("endpoints", "ok", f"Service {namespace}/{service} has ready endpoints ({ready}).")
    else:
        message = f"Service {namespace}/{service} has no ready endpoint, so new pods of guarded namespaces are refused."
        yield Diagnosis("endpoints", "problem", message, f"Look at: kubectl -n {namespace} get service,pods")


def _certificate(cluster: Connection, clients: Json, namespace: str, service: str) -> Iterator[Diagnosis]:
    now, host = clock.now(), f"{service}.{namespace}.svc"
    trusted = {
        name: [each for each in _certificates(client.get("caBundle", "")) if each.not_valid_after_utc > now]
        for name, client in clients.items()
    }
    if empty := [name for name, bundle in trusted.items() if not bundle]:
        yield Diagnosis("certificate", "problem", f"The CA bundle of {', '.join(empty)} is empty or expired.", RENEW)
        return
    # The second is cert-manager's.
    secrets = (cluster.get(kinds.SECRETS, namespace, f"{service}-{suffix}") for suffix in ("tls", "issued-tls"))
    found = (_certificates(secret.get("data", {}).get("tls.crt", "")) for secret in filter(None, secrets))
    chains = list(filter(None, found))
    serving = [chain[0] for chain in chains]
    good = [
        chain[0]
        for chain in chains
        if all(pki.serves(chain[0], host, pki.with_intermediates(b, chain, now), now) for b in trusted.values())
    ]
    if not serving:
        yield Diagnosis("certificate", "problem", f"No Secret in {namespace} holds the operator's certificate.", RENEW)
        return
    end = (good or serving)[0].not_valid_after_utc
    if good:
        yield Diagnosis("certificate", "ok", f"The CA bundles trust it for {host} until {clock.stamp(end)}.")
    else:
        why = f"expired at {clock.stamp(end)}" if end <= now else f"is not one that the CA bundles trust for {host}"
        yield Diagnosis("certificate", "problem", f"The operator's certificate {why}.", RENEW)


def _certificates(encoded: str) -> list[x509.Certificate]:
    return pki.certificates_in({"bundle.crt": base64.b64decode(encoded)}, "bundle")


def try_resources(cluster: Connection) -> Iterator[Diagnosis]:
    """With a policy whose judge does not exist, which only our webhook can know."""
    spec = {"rule": "A dry run.", "judge": {"modelRef": {"name": "judgeguard-doctor-no-such-judge"}}}
    metadata = _PROBE | {"namespace": cluster.namespace}
    policy = {"apiVersion": names.API_VERSION, "kind": "JudgePolicy", "metadata": metadata, "spec": spec}
    yield _dry_run(cluster, "admission", kinds.POLICIES, policy)


def try_pods(cluster: Connection) -> Iterator[Diagnosis]:
    """With a pod that requires a binding, so that our webhook either injects it or refuses it."""
    candidates = [cluster.namespace]
    with tolerate(403):
        found = cluster.items(kinds.NAMESPACES, labels=f"{names.INJECTION_LABEL}=enabled")
        candidates = [each["metadata"]["name"] for each in found if "deletionTimestamp" not in each["metadata"]]
    hooks = []
    with tolerate(403):
        hooks = (cluster.get(kinds.MUTATING_WEBHOOKS, "", RELEASE) or {}).get("webhooks", [])
    exempt = {"kube-system", *(hook["clientConfig"].get("service", {}).get("namespace") for hook in hooks)}
    namespace = min(set(candidates) - exempt, key=lambda name: (name != cluster.namespace, name), default=None)
    if not namespace or (cluster.labels_of(namespace) or {}).get(names.INJECTION_LABEL) != "enabled":
        message = f"No namespace that you can see has the label {names.INJECTION_LABEL}=enabled, to try a pod in."
        yield Diagnosis("injection", "unknown", message)
        return
    # Enough for the restricted Pod Security Standard.
    security = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}, "runAsNonRoot": True}
    security |= {"seccompProfile": {"type": "RuntimeDefault"}}
    container = {"name": "dry-run", "image": "judgeguard.invalid/dry-run", "securityContext": security}
    metadata = _PROBE | {"namespace": namespace, "labels": {names.REQUIRED_LABEL: "true"}}
    yield _dry_run(cluster, "injection", kinds.PODS, {"metadata": metadata, "spec": {"containers": [container]}})


def _dry_run(cluster: Connection, check: str, kind: kinds.Kind, body: Json) -> Diagnosis:
    tried = f"a dry run of a {body.get('kind', 'pod')} in {body['metadata']['namespace']}"
    try:
        created = cluster.run(lambda kube: kube.create(kind, body, dry_run=True))
    except KubeError as error:
        said = str(error)
        if error.status == 403 and f'.{names.GROUP}" denied the request' in said:
            return Diagnosis(check, "ok", f"The webhook answered {tried}.")
        if not any(f'webhook "{name}"' in said for name in WEBHOOKS):
            raise
        fix = "Have the operator running, and let the API server reach its pods on port 9443."
        return Diagnosis(check, "problem", f"The webhook failed {tried}: {said}", RENEW if "x509" in said else fix)
    if names.BINDING_LABEL in created["metadata"].get("labels", {}):
        return Diagnosis(check, "ok", f"The webhook answered {tried}.")
    return Diagnosis(check, "problem", f"No webhook looked at {tried}.", REINSTALL)
