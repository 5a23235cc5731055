"""The objects of many teams, and the wait until the operator has done all that they ask for."""

import asyncio
import base64
import time
from dataclasses import dataclass

from benchmarks.operator_scale.client import OPERATOR, Audited, Client, Write, creation
from benchmarks.operator_scale.plane import PATIENCE, Operator, Plane, ticks
from judgeguard.api import names
from judgeguard.api.base import Json
from judgeguard.api.spec.evaluation import Case
from judgeguard.controller.runtime.loop import WORKERS
from judgeguard.kube import kinds
from judgeguard.protocol.job_input import JobInput
from judgeguard.protocol.results import CaseResult, Sample, pack_results
from tests.support import manifests
from tests.support.kubectl import condition

BINDINGS_PER_NAMESPACE = 10
# Of each ten policies, so many have cases and must pass an evaluation.
EVALUATED = 2
# The last of each ten uses this judge, up to so many in all.
RARE_JUDGE, RARE_USERS = "rare", 100
USERS = 16
# The users' requests and the operator's are in flight together.
CONCURRENCY = USERS + WORKERS
ACCOUNTS = kinds.Kind("v1", "serviceaccounts")


def pod(app: str) -> Json:
    container = {"name": "agent", "image": "agent", "env": [{"name": "MODEL", "value": "m"}]}
    metadata = {"generateName": f"{app}-", "labels": {"app": app}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}


async def create_namespaces(client: Client, namespaces: list[str], labels: dict[str, str]) -> None:
    sequences = (
        [
            creation(kinds.NAMESPACES, "", {"metadata": {"name": name, "labels": labels}}),
            creation(ACCOUNTS, name, {"metadata": {"name": "default"}}),
        ]
        for name in namespaces
    )
    await client.send_all(sequences, USERS)


@dataclass(frozen=True)
class Fleet:
    size: int
    pods: int = 5
    per_namespace: int = BINDINGS_PER_NAMESPACE

    @property
    def namespaces(self) -> list[str]:
        return [f"team-{number}" for number in range(self.size // self.per_namespace)]

    @property
    def with_rare_judge(self) -> int:
        return min(self.size // 10, RARE_USERS)

    async def prepare(self, plane: Plane) -> None:
        await create_namespaces(plane.client, self.namespaces, {names.INJECTION_LABEL: "enabled"})
        await plane.client.send(creation(kinds.MODELS, "", manifests.model()))
        await plane.client.send(creation(kinds.MODELS, "", manifests.model(RARE_JUDGE, model=RARE_JUDGE)))

    async def converge(self, plane: Plane, operator: Operator) -> tuple[float, list[Audited]]:
        """The seconds from the first manifest to the operator's last write, and every write of that time."""
        await operator.idle()
        plane.audit.news()
        agents = map(self._agent, range(self.size))
        started = time.time()
        _, entries = await asyncio.gather(plane.client.send_all(agents, USERS), self._follow(plane))
        await operator.idle()
        entries += plane.audit.news()
        settled = [
            binding for binding in await plane.client.items(kinds.BINDINGS) if self._is_settled(binding["status"])
        ]
        if len(settled) != self.size:
            raise RuntimeError(f"only {len(settled)} of {self.size} bindings are active and guard their pods")
        # A JudgeModel's list of users is refreshed on a fixed delay, which would flatter the smaller fleet's ratio.
        return max(entry.ended for entry in entries if entry.resource != "judgemodels") - started, entries

    async def _follow(self, plane: Plane) -> list[Audited]:
        """Plays the evaluation Jobs until the last binding has settled."""
        entries, inputs, settled = [], {}, set()
        async for _ in ticks("every binding to settle", patience=max(PATIENCE, self.size / 2)):
            news, results = plane.audit.news(), []
            entries += news
            for entry in (entry for entry in news if entry.stored and entry.user == OPERATOR):
                (namespace, name), body = entry.target, entry.write.body
                if entry.resource == "configmaps" and name.startswith(names.RUN_PREFIX):
                    inputs[namespace, name] = body
                elif entry.resource == "jobs":
                    results.append([job_results(name, inputs[namespace, names.job_input_name(name)])])
                elif entry.resource == "judgebindings" and self._is_settled(body[-1]["value"]):
                    settled.add(entry.target)
            await plane.client.send_all(results, USERS)
            if len(settled) == self.size:
                break
        return entries

    def _agent(self, index: int) -> list[Write]:
        team, number = divmod(index, self.per_namespace)
        namespace, name, evaluated = f"team-{team}", f"agent-{number}", index % 10 < EVALUATED
        judge = RARE_JUDGE if index % 10 == 9 and index // 10 < RARE_USERS else "judge"
        rule = f"The message must be about product {number} of {namespace}."
        policy = manifests.policy(name, judge, rule=rule, **({} if evaluated else {"evaluation": None}))
        binding = manifests.binding(name, policies=[{"name": name}], rollout={"requireEvaluation": evaluated})
        pods = [pod(name) | {"metadata": {"name": f"{name}-{n}", "labels": {"app": name}}} for n in range(self.pods)]
        return [
            creation(kinds.POLICIES, namespace, policy),
            creation(kinds.BINDINGS, namespace, binding),
            *(creation(kinds.PODS, namespace, each) for each in pods),
        ]

    def _is_settled(self, status: Json) -> bool:
        ready = condition({"status": status}) or {}
        return ready.get("reason") == "Active" and status["pods"]["guarded"] == self.pods


def job_results(job: str, job_input: Json) -> Write:
    """Every case judged rightly, stored as the intake stores it."""
    configuration = JobInput.model_validate_json(job_input["data"][names.CONFIG_FILE]).policy.configuration
    results = []
    for index, case in enumerate(map(Case.from_json, manifests.CASES)):
        flagged = case.expected == "violating"
        sample = Sample(outcome="violated" if flagged else "passed", score=6 * flagged, units="0.2", calls=1)
        results.append(CaseResult.of(index, case, configuration, [sample]))
    metadata = job_input["metadata"] | {"name": names.results_name(job, 0)}
    content = {names.RESULTS_FILE: base64.b64encode(pack_results(results)).decode()}
    body = {"metadata": metadata, "immutable": True, "binaryData": content}
    return creation(kinds.CONFIG_MAPS, metadata["namespace"], body)
