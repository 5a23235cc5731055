"""The little that the controller keeps of built-in objects. There are many, so these stay small."""

from dataclasses import dataclass
from typing import Self

from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.injection.variables import API_VARIABLES, agent_containers, bypassing_variables
from judgeguard.protocol.reports import JobSpend

# A container that waits for one of these reasons will not start without someone's help.
STUCK = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_MODEL_VARIABLES = {name for known in API_VARIABLES.values() for name in (known.url, known.key, *known.aliases) if name}


def model_variable(spec: Json) -> str | None:
    """The name of a variable in a pod's spec that only a provider's SDK would read."""
    declared = (variable["name"] for container in agent_containers(spec) for variable in container.get("env") or [])
    return min(_MODEL_VARIABLES.intersection(declared), default=None)


def _ours(annotations: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in annotations.items() if key.startswith(names.GROUP)}


@dataclass(frozen=True, slots=True)
class NamespaceView:
    labels: dict[str, str]
    terminating: bool

    @classmethod
    def of(cls, raw: Json) -> Self:
        return cls(raw["metadata"].get("labels", {}), "deletionTimestamp" in raw["metadata"])


@dataclass(frozen=True, slots=True)
class PodView:
    name: str
    uid: str
    created: str
    labels: dict[str, str]
    annotations: dict[str, str]
    # The kind and name of its controller.
    owner: tuple[str, str] | None = None
    finished: bool = False
    terminating: bool = False
    has_sidecar: bool = False
    sidecar_running: bool = False
    # Variables in its spec that lead around its sidecar.
    bypasses: tuple[str, ...] = ()
    model_variable: str | None = None
    # For the pods of our Jobs only: why it is not running, and the termination message of each container that ended.
    stuck: str | None = None
    trouble: str | None = None
    messages: tuple[str, ...] = ()
    # That of the container which failed, unless the pod was disrupted.
    exit_status: int | None = None

    @property
    def live(self) -> bool:
        return not (self.finished or self.terminating)

    @classmethod
    def of(cls, raw: Json) -> Self:
        metadata, status = raw["metadata"], raw.get("status", {})
        labels = metadata.get("labels", {})
        owner = next((ref for ref in metadata.get("ownerReferences", []) if ref.get("controller")), None)
        sidecar = next((c for c in status.get("initContainerStatuses", []) if c["name"] == names.CONTAINER), None)
        injected = any(container["name"] == names.CONTAINER for container in raw["spec"].get("initContainers", []))
        return cls(
            name=metadata["name"],
            uid=metadata["uid"],
            created=metadata["creationTimestamp"],
            labels=labels,
            annotations=_ours(metadata.get("annotations", {})),
            owner=(owner["kind"], owner["name"]) if owner else None,
            finished=status.get("phase") in ("Succeeded", "Failed"),
            terminating="deletionTimestamp" in metadata,
            has_sidecar=injected and names.BINDING_LABEL in labels,
            sidecar_running=sidecar is not None and "running" in sidecar.get("state", {}),
            bypasses=bypassing_variables(raw["spec"]) if injected else (),
            model_variable=model_variable(raw["spec"]),
            **(_fate(status) if names.JOB_LABEL in labels else {}),
        )


def _fate(status: Json) -> Json:
    states = [c.get("state", {}) for c in status.get("containerStatuses", [])]
    waiting = [c.get("state", {}).get("waiting", {}) for c in status.get("initContainerStatuses", [])]
    waiting += [state.get("waiting", {}) for state in states]
    ended = [state["terminated"] for state in states if "terminated" in state]
    troubles = [
        *(c for c in status.get("conditions", []) if (c["type"], c["status"]) == ("DisruptionTarget", "True")),
        *(c for c in status.get("conditions", []) if (c["type"], c["status"]) == ("PodScheduled", "False")),
        *(
            end | {"reason": f"{end.get('reason', 'Error')}, exit code {end['exitCode']}"}
            for end in ended
            if end["exitCode"]
        ),
    ]
    return {
        "stuck": next((_explain(wait) for wait in waiting if wait.get("reason") in STUCK), None),
        "trouble": next(map(_explain, troubles), None),
        "exit_status": troubles[0].get("exitCode") if troubles else None,
        "messages": tuple(end["message"] for end in ended if end.get("message")),
    }


def _explain(state: Json) -> str:
    message = " ".join(state.get("message", "").split())[-400:].rstrip(".")
    return f"{message} ({state.get('reason')})" if message else str(state.get("reason"))


@dataclass(frozen=True, slots=True)
class JobView:
    name: str
    labels: dict[str, str]
    complete: bool = False
    failed: bool = False
    past_deadline: bool = False

    @classmethod
    def of(cls, raw: Json) -> Self:
        holding = {c["type"]: c for c in raw.get("status", {}).get("conditions", []) if c["status"] == "True"}
        failed = holding.get("Failed") or holding.get("FailureTarget")
        metadata, late = raw["metadata"], (failed or {}).get("reason") == "DeadlineExceeded"
        return cls(metadata["name"], metadata["labels"], "Complete" in holding, failed is not None, late)


@dataclass(frozen=True, slots=True)
class ConfigMapView:
    name: str
    version: str
    labels: dict[str, str]
    annotations: dict[str, str]
    # Kept only for what sidecars read.
    data: dict[str, str] | None = None
    immutable: bool = False
    spend: JobSpend | None = None

    @classmethod
    def of(cls, raw: Json) -> Self:
        metadata = raw["metadata"]
        labels = _ours(metadata.get("labels", {}))
        for_sidecars = metadata["name"].startswith(names.SIDECAR_PREFIX) or names.BINDING_LABEL in labels
        data = raw.get("binaryData", {}) | raw.get("data", {}) if for_sidecars else None
        annotations, name = _ours(metadata.get("annotations", {})), metadata["name"]
        # Only the operator writes under this prefix.
        text = raw.get("data", {}).get(names.SPEND_FILE) if name.startswith(names.RUN_PREFIX) else None
        spend = JobSpend.model_validate_json(text) if text else None
        return cls(name, metadata["resourceVersion"], labels, annotations, data, raw.get("immutable", False), spend)


def job_template(raw: Json) -> Json:
    return dict(raw["spec"]["jobTemplate"])
