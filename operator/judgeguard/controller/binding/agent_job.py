"""One run of a team's agent evaluation: its Job, and the scores that it hands back."""

import copy
import math
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from judgeguard.api import names
from judgeguard.api.base import Json, seconds
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.spec.agent_evaluation import MAX_SCORES, AgentEvaluation
from judgeguard.api.status.agent_evaluation import Scores
from judgeguard.controller.attempts import JOB_TTL
from judgeguard.controller.runtime.views import PodView
from judgeguard.injection.pod import inject
from judgeguard.kube.pods import PodSettings

NO_SCORES = 'it handed back no scores; have it write a JSON object such as {"accuracy": 0.9} to /dev/termination-log'
_SCORES: TypeAdapter[Scores] = TypeAdapter(
    Annotated[
        dict[Annotated[str, Field(max_length=100)], Annotated[float, Field(ge=-1e15, le=1e15)]],
        Field(min_length=1, max_length=MAX_SCORES),
    ]
)


def metadata(binding: JudgeBinding, job: str, name: str) -> Json:
    labels = {names.MANAGED_LABEL: "true", names.BINDING_LABEL: binding.name, names.JOB_LABEL: job}
    return {
        "name": name,
        "namespace": binding.namespace,
        "labels": labels,
        "ownerReferences": [binding.owner_reference()],
    }


def job(
    template: Json, *, name: str, view: str, binding: JudgeBinding, gate: AgentEvaluation, settings: PodSettings
) -> Json:
    """Both runs get a sidecar, since it holds the keys. The baseline's has no policy."""
    spec = copy.deepcopy(template["spec"])
    pod = inject(spec["template"], binding, settings, config_map=names.job_input_name(name))
    pod["metadata"]["labels"][names.JOB_LABEL] = name
    for container in pod["spec"]["containers"]:
        container["env"].append({"name": "JUDGEGUARD_VIEW", "value": view})
    # A container that restarts in place would leave the scores of a run that did not end.
    pod["spec"]["restartPolicy"] = "Never"
    defaults = {"activeDeadlineSeconds": max(math.ceil(seconds(gate.deadline)), 1)}
    ours = {"template": pod, "suspend": False, "backoffLimit": 0, "ttlSecondsAfterFinished": JOB_TTL}
    return {"metadata": metadata(binding, name, name), "spec": defaults | spec | ours}


def scores(pods: list[PodView]) -> Scores | None:
    """With several pods, each score is the mean over the pods that gave it."""
    given: dict[str, list[float]] = {}
    for pod in (pod for pod in pods if pod.finished and not pod.trouble):
        found = next(filter(None, map(_parse, pod.messages)), None)
        if found is None:
            return None
        for name, value in found.items():
            given.setdefault(name, []).append(value)
    return {name: math.fsum(values) / len(values) for name, values in sorted(given.items())[:MAX_SCORES]} or None


def _parse(message: str) -> Scores | None:
    try:
        return _SCORES.validate_json(message, strict=True)
    except ValidationError:
        return None
