"""The kinds of object that Judgeguard reads or writes."""

from typing import NamedTuple

from judgeguard.api.names import API_VERSION


class Kind(NamedTuple):
    api_version: str
    plural: str

    def path(self, namespace: str = "", name: str = "") -> str:
        root = "apis" if "/" in self.api_version else "api"
        steps = [root, self.api_version, f"namespaces/{namespace}" if namespace else "", self.plural, name]
        return "/" + "/".join(filter(None, steps))


MODELS = Kind(API_VERSION, "judgemodels")
POLICIES = Kind(API_VERSION, "judgepolicies")
BINDINGS = Kind(API_VERSION, "judgebindings")
REVISIONS = Kind(API_VERSION, "judgerevisions")
APPROVALS = Kind(API_VERSION, "judgeapprovals")
SUSPENSIONS = Kind(API_VERSION, "judgesuspensions")
MANDATES = Kind(API_VERSION, "judgemandates")
LEDGERS = Kind(API_VERSION, "judgeledgers")

CONFIG_MAPS = Kind("v1", "configmaps")
EVENTS = Kind("v1", "events")
NAMESPACES = Kind("v1", "namespaces")
PODS = Kind("v1", "pods")
SECRETS = Kind("v1", "secrets")
JOBS = Kind("batch/v1", "jobs")
CRON_JOBS = Kind("batch/v1", "cronjobs")
REPLICA_SETS = Kind("apps/v1", "replicasets")
WORKLOADS = {kind: Kind("apps/v1", f"{kind.lower()}s") for kind in ("Deployment", "StatefulSet", "DaemonSet")}
ENDPOINT_SLICES = Kind("discovery.k8s.io/v1", "endpointslices")
LEASES = Kind("coordination.k8s.io/v1", "leases")
TOKEN_REVIEWS = Kind("authentication.k8s.io/v1", "tokenreviews")
ACCESS_REVIEWS = Kind("authorization.k8s.io/v1", "subjectaccessreviews")
MUTATING_WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations")
VALIDATING_WEBHOOKS = Kind("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations")
