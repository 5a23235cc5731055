"""What the chart tells the operator, as JSON in one variable."""

from pydantic import Field

from judgeguard.api.base import Model
from judgeguard.api.ledger import RETENTION_DAYS
from judgeguard.kube.pods import PodSettings

VARIABLE = "JUDGEGUARD_SETTINGS"


class OperatorSettings(Model):
    # Of the Service, the Lease and both webhook configurations.
    name: str
    namespace: str
    pods: PodSettings
    trusted_writers: list[str] = Field(default=[])
    shared_from: frozenset[str] = frozenset()
    retention_days: float = RETENTION_DAYS
    port: int = 9443
    health_port: int = 8081
    # False when cert-manager fills in the Secret.
    issues_certificate: bool = True
    certificate_seconds: float = 90 * 86400
    log_level: str = "INFO"

    @property
    def host(self) -> str:
        return f"{self.name}.{self.namespace}.svc"
