"""Labels, annotations, ports and paths that more than one component must agree on."""

from typing import Final

GROUP: Final = "judgeguard.dev"
VERSION: Final = "v1alpha1"
API_VERSION: Final = f"{GROUP}/{VERSION}"

# Set by users.
INJECTION_LABEL: Final = f"{GROUP}/injection"
REQUIRE_EVALUATION_LABEL: Final = f"{GROUP}/require-evaluation"
MIN_APPROVALS_LABEL: Final = f"{GROUP}/min-approvals"
PROTECT_BINDINGS_LABEL: Final = f"{GROUP}/protect-bindings"
REQUIRED_LABEL: Final = f"{GROUP}/required"
AGENT_EVALUATION_LABEL: Final = f"{GROUP}/agent-evaluation"
RERUN_ANNOTATION: Final = f"{GROUP}/rerun"

# Set by the operator.
MANAGED_LABEL: Final = f"{GROUP}/managed"
BINDING_LABEL: Final = f"{GROUP}/binding"
POLICY_LABEL: Final = f"{GROUP}/policy"
DIGEST_LABEL: Final = f"{GROUP}/digest"
JOB_LABEL: Final = f"{GROUP}/job"
LEDGER_LABEL: Final = f"{GROUP}/ledger"
NAMESPACE_LABEL: Final = f"{GROUP}/namespace"
JOURNAL_LABEL: Final = f"{GROUP}/journal"
PARKED_LABEL: Final = f"{GROUP}/parked"
ADDRESS_ANNOTATION: Final = f"{GROUP}/address"
CHANGED_BY_ANNOTATION: Final = f"{GROUP}/changed-by"
INJECTED_ANNOTATION: Final = f"{GROUP}/injected"
INJECTED_BY_ANNOTATION: Final = f"{GROUP}/injected-by"
REFRESH_ANNOTATION: Final = f"{GROUP}/refreshed"
UPDATED_ANNOTATION: Final = f"{GROUP}/updated"
RESTART_WORKLOADS_ANNOTATION: Final = f"{GROUP}/restart-workloads"
RESTART_ANNOTATION: Final = f"{GROUP}/restarted"

# Set by the chart, on the operator's pods.
KNOWS_MESHES_LABEL: Final = f"{GROUP}/knows-meshes"

CONTAINER: Final = "judgeguard"
SIDECAR_PORT: Final = 7480
TOKEN_AUDIENCE: Final = GROUP

# Mounts in the sidecar and in evaluation Jobs.
CONFIG_DIR: Final = "/etc/judgeguard/config"
CONFIG_FILE: Final = "config.json"
CREDENTIALS_DIR: Final = "/etc/judgeguard/credentials"
TOKEN_DIR: Final = "/etc/judgeguard/identity"
TOKEN_FILE: Final = "token"
CASES_DIR: Final = "/etc/judgeguard/cases"

# Routes of the operator.
REPORTS_PATH: Final = "/v1/reports"
RESULTS_PATH: Final = "/v1/results"
SPEND_PATH: Final = "/v1/spend"

# The review webhook's bearer token has a fixed key, so that a policy cannot name a provider's key and have it sent.
REVIEW_TOKEN_KEY: Final = "REVIEW_TOKEN"


# The chart's admission policy reserves these two prefixes for the operator.
SIDECAR_PREFIX: Final = "judgeguard-sidecar-"
RUN_PREFIX: Final = "judgeguard-run-"
PARKED_PREFIX: Final = f"{RUN_PREFIX}parked-"
RESULTS_FILE: Final = "results.json.gz"
SPEND_FILE: Final = "spend.json"
PARKED_FILE: Final = "report.json.gz"


def config_map_name(binding: str) -> str:
    return SIDECAR_PREFIX + binding


def job_name(owner: str, purpose: str, key: str, attempt: int) -> str:
    """Short enough for the host name of an Indexed Job's pod."""
    return f"{owner.replace('.', '-')[:30].rstrip('-')}-{purpose}-{key[:8]}-{attempt}"


def job_input_name(job: str) -> str:
    return RUN_PREFIX + job


def results_name(job: str, shard: int) -> str:
    return f"{RUN_PREFIX}{job}-shard-{shard}"


def revision_name(policy: str, digest: str) -> str:
    return f"{policy}-{short(digest)}"


def opt_in_command(namespace: str) -> str:
    return f"kubectl label namespace {namespace} {INJECTION_LABEL}=enabled"


def qualified(namespace: str, policy: str) -> str:
    """The name of a mandated policy. No object's name has a slash, so no binding's own policy can take it."""
    return f"{namespace}/{policy}"


def is_mandated(policy: str) -> bool:
    return "/" in policy


def home_of(policy: str, namespace: str = "") -> tuple[str, str]:
    """The namespace and name of the JudgePolicy that a binding in that namespace knows by this name."""
    home, _, name = policy.rpartition("/")
    return home or namespace, name


def short(digest: str) -> str:
    return digest.removeprefix("sha256:")[:12]
