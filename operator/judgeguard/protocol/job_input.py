"""What the operator gives an evaluation Job."""

from judgeguard.api.base import Model
from judgeguard.api.spec.evaluation import UrlCases, VolumeCases
from judgeguard.api.status.usage import Counts, UsageRow
from judgeguard.protocol.sidecar_config import OperatorLink, ResolvedPolicy

# Beside config.json in the Job's ConfigMap, when the operator could read the cases itself.
CASES_FILE = "cases.jsonl.gz"
# The exit status of a Job that would only fail again.
BAD_INPUT = 2


class JobInput(Model):
    """config.json in the Job's ConfigMap. With neither `volume` nor `url`, the cases are in CASES_FILE."""

    policy: ResolvedPolicy
    cases_hash: str
    volume: VolumeCases | None = None
    url: UrlCases | None = None
    samples: int
    concurrency: int
    shards: int
    operator: OperatorLink


def evaluation_rows(policy: ResolvedPolicy, counts: Counts, of_embedder: Counts) -> list[UsageRow]:
    """The judge's, and then the embedder's if it was called. The units of `counts` are those of both."""
    judge = _row(policy, policy.model_name, counts.beyond(Counts(units=of_embedder.units)))
    return [judge, _row(policy, policy.embedder_name or "", of_embedder)] if of_embedder.calls else [judge]


def _row(policy: ResolvedPolicy, model: str, counts: Counts) -> UsageRow:
    what = {"policy": policy.name, "digest": policy.configuration.digest, "judge": model}
    return UsageRow(scope="all", stage="all", purpose="evaluation", source="Jobs", **what, **dict(counts))
