"""Reconciles a JudgePolicy: resolves it to a revision, has that evaluated, and clears away what is left over."""

from dataclasses import dataclass, field
from datetime import datetime

from judgeguard import clock
from judgeguard.api import names
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.errors import InputError
from judgeguard.api.policy import JudgePolicy, JudgePolicyStatus
from judgeguard.api.resource import Health
from judgeguard.api.revision import JudgeRevision, Run
from judgeguard.api.rules.allowlist import has_approved_models, refuse_policy
from judgeguard.api.spec.evaluation import Evaluation
from judgeguard.api.status.authors import merge_changes
from judgeguard.api.status.binding import PolicyState
from judgeguard.api.status.reasons import Reason
from judgeguard.controller import attempts, revisions, spends
from judgeguard.controller.judges import callable_policy
from judgeguard.controller.policy import runs
from judgeguard.controller.policy.case_sets import Awaited, CaseSets
from judgeguard.controller.policy.eval_job import Task
from judgeguard.controller.policy.evaluator import Evaluator
from judgeguard.controller.runtime.cluster import Cluster
from judgeguard.controller.runtime.conditions import conditions
from judgeguard.controller.runtime.queue import Key
from judgeguard.kube.client import KubeError
from judgeguard.protocol.reports import JobSpend
from judgeguard.protocol.sidecar_config import ResolvedPolicy


@dataclass
class _Pass:
    """One reconcile: what was gathered for it, and what it found."""

    key: Key
    now: datetime
    bindings: list[JudgeBinding]
    digest: str | None = None
    # The Jobs that are still wanted. Any other that is running is cancelled.
    pursued: set[str] = field(default_factory=set)


class PolicyReconciler:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._store = cluster.store
        self._cases = CaseSets(cluster)

    async def reconcile(self, key: Key) -> None:
        policy = self._store.policies.get(key.namespace, key.name)
        this = _Pass(key, clock.now(), self._store.enforcers(key.namespace, key.name))
        # First, so that nothing that goes wrong below can keep a withdrawn judge in use.
        await self._stop_withdrawn(key)
        if policy is None:
            self._cases.forget(key)
            await self._clean_up(this, limit=0)
            return
        try:
            health = await self._resolve_and_evaluate(this, policy)
            if (stalled := await self._recheck(this, policy)) and health.state == "Ready":
                health = stalled
        except KubeError as error:
            if error.refused:
                # An old Job may be using up the quota that refused the new one.
                await self._cancel_runs(this)
                health = Health("Reconciling", Reason.REQUEST_REFUSED, f"The API server said: {error}")
                await self._report(this, policy, health)
            raise
        await self._report(this, policy, health)
        await self._clean_up(this, limit=policy.spec.revision_history_limit)

    async def _stop_withdrawn(self, key: Key) -> None:
        """Deletes each running Job with a model that is no longer approved. `_cancel_runs` records it."""
        store, labels = self._store, self._store.labels_of(key.namespace)
        for job in store.jobs.having(key.namespace, {names.POLICY_LABEL: key.name}):
            if not (job.complete or job.failed):
                name = names.revision_name(key.name, job.labels.get(names.DIGEST_LABEL, ""))
                revision = store.revisions.get(key.namespace, name)
                if revision is None or not has_approved_models(revision.spec.configuration, list(store.models), labels):
                    await self._cluster.delete(store.jobs, key.namespace, job.name)

    async def _resolve_and_evaluate(self, this: _Pass, policy: JudgePolicy) -> Health:
        model = self._store.models.get("", policy.spec.model_name)
        if refusal := refuse_policy(policy.spec, self._store.models, self._store.labels_of(policy.namespace)):
            this.digest = policy.digest
            return Health("Stalled", *refusal)
        resolved = ResolvedPolicy.of_policy(policy, model, self._store.models.get("", policy.spec.embedder_name))
        revision = await self._revision(policy, resolved)
        this.digest = revision.spec.digest
        if policy.spec.evaluation is None:
            message = f"Revision {names.short(this.digest)} has no cases, so it is not evaluated."
            return Health("Ready", Reason.RESOLVED, message)
        try:
            task = await self._task(this, revision, resolved, policy.spec.evaluation)
        except Awaited as error:
            return Health("Reconciling", error.reason, str(error))
        except InputError as error:
            return Health("Stalled", Reason.INVALID_CASES, str(error))
        in_force = [other for other, _ in self._active(this) if other.spec.digest != this.digest]
        status = await Evaluator(self._cluster, this.key, this.now).gate(task, rerun=policy.rerun, in_force=in_force)
        await self._cluster.set_status(self._store.revisions, revision, status)
        assert status.evaluation is not None
        this.pursued.add(status.evaluation.job)
        return _health(status.evaluation, this.digest)

    async def _revision(self, policy: JudgePolicy, resolved: ResolvedPolicy) -> JudgeRevision:
        revision = await revisions.ensure(
            self._cluster, policy.namespace, resolved, author=revisions.last_editor(policy)
        )
        bindings = self._store.enforcers(policy.namespace, policy.name)
        active = {binding.status.policy(policy.name).active_digest for binding in bindings}
        if revision.status.changes and revision.spec.digest in active:
            # The approval gate counts authors from the active revision's last change, so a revert must not move it.
            return revision
        changes = merge_changes(revision.status.changes, revisions.changes_of(policy))
        # `history` shows the edits that led to it, even by someone who has edited since.
        made = revision.metadata.creation_timestamp or ""
        changes = [each for each in revision.status.changes if each.time <= made and each not in changes] + changes
        await self._cluster.set_status(
            self._store.revisions, revision, revision.status.model_copy(update={"changes": changes})
        )
        return self._store.revisions.get(revision.namespace, revision.name) or revision

    async def _recheck(self, this: _Pass, policy: JudgePolicy) -> Health | None:
        """Returns what to report if a scheduled evaluation has stalled."""
        evaluation, stalled = policy.spec.evaluation, None
        for revision, state in self._active(this):
            status = revision.status.model_copy(update={"recheck": None, "drift": None})
            if evaluation and evaluation.schedule:
                configuration = revision.spec.configuration
                resolved, refusal = callable_policy(
                    self._store,
                    policy.namespace,
                    policy.name,
                    configuration,
                    judge=state.judge,
                    embedder=state.embedder,
                )
                try:
                    task = await self._task(this, revision, resolved, evaluation)
                except (Awaited, InputError):
                    continue
                if refusal:
                    continue
                # The annotation has the policy's own revision evaluated anew, and that result answers its recheck.
                rerun = "" if revision.spec.digest == this.digest else policy.rerun
                evaluator = Evaluator(self._cluster, this.key, this.now)
                status = await evaluator.recheck(task, evaluation.schedule.every, rerun=rerun)
            await self._cluster.set_status(self._store.revisions, revision, status)
            if run := status.recheck:
                this.pursued.add(run.job)
                message = f"The scheduled evaluation of revision {names.short(revision.spec.digest)}: {run.message}"
                stalled = Health("Stalled", Reason.COULD_NOT_RECHECK, message) if run.stalled else stalled
        return stalled

    async def _task(self, this: _Pass, revision: JudgeRevision, policy: ResolvedPolicy, evaluation: Evaluation) -> Task:
        cases = await self._cases.find(this.key, evaluation.cases)
        payer = self._store.payer(this.key.namespace, this.key.name)
        keys = policy.needed_keys()
        # That of the binding which pays, or else a mandate's.
        references = (binding.spec.credentials_secret_ref for binding in filter(None, [payer, *this.bindings]))
        reference = next(filter(None, references), None) if keys else None
        secret = reference.name if reference else None
        evidence = revision.status.evaluation
        evaluated = evidence and evidence.settled and evidence.cases_hash == cases.hash
        if keys and not secret and not evaluated:
            key, model = keys.popitem()
            raise Awaited(
                Reason.NO_CREDENTIALS,
                f"JudgeModel {model} needs the key {key}. List this policy in a "
                "JudgeBinding or JudgeMandate whose credentialsSecretRef names a Secret with that key.",
            )
        identities = policy.needed_identities()
        accounts = (binding.spec.evaluation_service_account_name for binding in filter(None, [payer, *this.bindings]))
        account = next(filter(None, accounts), None) if identities else None
        if identities and not account and not evaluated:
            model, identity = identities.popitem()
            raise Awaited(
                Reason.NO_CREDENTIALS,
                f"JudgeModel {model} is called with an identity at {identity.provider}. List this policy in a "
                "JudgeBinding or JudgeMandate whose evaluationServiceAccountName names a service account that has one.",
            )
        return Task(
            revision=revision, policy=policy, evaluation=evaluation, cases=cases, secret=secret, service_account=account
        )

    def _active(self, this: _Pass) -> list[tuple[JudgeRevision, PolicyState]]:
        """Each revision that a binding enforces, with the state that names its JudgeModels."""
        states = [binding.status.policy(this.key.name) for binding in this.bindings]
        active = {state.active_digest: state for state in states if state.active_digest}
        found = [(self._store.revision(this.key.namespace, this.key.name, digest), active[digest]) for digest in active]
        return [(revision, state) for revision, state in found if revision]

    async def _report(self, this: _Pass, policy: JudgePolicy, health: Health) -> None:
        generation = policy.metadata.generation
        status = JudgePolicyStatus(
            observed_generation=generation,
            conditions=conditions(policy.status, health, generation=generation, now=this.now),
            digest=this.digest,
            revision=this.digest and names.revision_name(policy.name, this.digest),
        )
        await self._cluster.set_status(self._store.policies, policy, status)

    async def _clean_up(self, this: _Pass, *, limit: int) -> None:
        cluster, store, (_, namespace, name) = self._cluster, self._store, this.key
        keep = revisions.in_use(name, store.enforcers(namespace, name)) | ({this.digest} if this.digest else set())
        keep |= revisions.awaited(name, this.bindings, store.bindings.promoting_from(namespace))
        once_active = {past.digest for binding in this.bindings for past in binding.status.policy(name).history}
        for revision in revisions.surplus(self._revisions(this.key), keep=keep, once_active=once_active, limit=limit):
            await cluster.delete(store.revisions, namespace, revision.name)
        await self._cancel_runs(this)
        await self._delete_old_results(this.key, this.now)

    async def _cancel_runs(self, this: _Pass) -> None:
        store, key = self._store, this.key
        for revision in self._revisions(key):
            slots = {"evaluation": revision.status.evaluation, "recheck": revision.status.recheck}
            cancelled = {
                slot: runs.give_up(run, attempts.CANCELLED, this.now)
                for slot, run in slots.items()
                if run and run.phase == "Running" and run.job not in this.pursued
            }
            await self._cluster.set_status(store.revisions, revision, revision.status.model_copy(update=cancelled))
        recorded = self._runs(key)
        for job in store.jobs.having(key.namespace, {names.POLICY_LABEL: key.name}):
            run = recorded.get(job.name)
            # A Job that has ended stays for its logs, until its time to live or the next attempt.
            needless = run is None or (run.phase == "CouldNotEvaluate" and not (job.complete or job.failed))
            if needless:
                await self._cluster.delete(store.jobs, key.namespace, job.name)

    async def _delete_old_results(self, key: Key, now: datetime) -> None:
        store, recorded = self._store, self._runs(key)
        for view in store.config_maps.having(key.namespace, {names.POLICY_LABEL: key.name}):
            old = view.name.startswith(names.RUN_PREFIX) and view.labels.get(names.JOB_LABEL) not in recorded
            if old and (view.spend is None or self._is_closed(key.namespace, view.spend, now)):
                await self._cluster.delete(store.config_maps, key.namespace, view.name)

    def _is_closed(self, namespace: str, spend: JobSpend, now: datetime) -> bool:
        """No report of it can still come, and it is counted."""
        return (
            clock.since(spend.at, now) > attempts.JOB_TTL
            and all(pod.finished for pod in self._store.pods_of_job(namespace, spend.job))
            and spends.is_counted(self._store, namespace, spend)
        )

    def _runs(self, key: Key) -> dict[str, Run]:
        return {run.job: run for revision in self._revisions(key) for run in revision.status.runs()}

    def _revisions(self, key: Key) -> list[JudgeRevision]:
        return self._store.revisions_of(key.namespace, key.name)


def _health(run: Run, digest: str) -> Health:
    message = f"Revision {names.short(digest)}: {run.message}"
    return {
        "Running": Health("Reconciling", Reason.EVALUATING, message),
        "CouldNotEvaluate": Health("Stalled" if run.stalled else "Reconciling", Reason.COULD_NOT_EVALUATE, message),
        "Failed": Health("Stalled", Reason.EVALUATION_FAILED, message),
        "Passed": Health("Ready", Reason.EVALUATION_PASSED, message),
    }[run.phase]
