"""One binding's ledger as the operator holds it, with what has been reported since it was stored.

The sums, the sidecars' sequence numbers and the journal's position are stored in one write, so a report counts exactly
once, however often it is sent or read from the journal.
"""

from collections.abc import Collection
from datetime import datetime
from typing import Self

from judgeguard.accounting import periods, postings, sidecar_states
from judgeguard.accounting.postings import Posting
from judgeguard.accounting.sidecar_states import SidecarStates
from judgeguard.api.binding import JudgeBinding
from judgeguard.api.ledger import Counted, Entry, JudgeLedgerSpec
from judgeguard.api.spec.budget import Budget, day_of, period_of
from judgeguard.api.status.binding import JudgeBindingStatus, ShadowState
from judgeguard.api.status.usage import MAX_UNITS, Counts, ShadowTally
from judgeguard.protocol.reports import Receipt, Report, Sender

# In a job's place: 0.1.0 counted it whole, and kept only its name.
WHOLE = Counts(checks=2**53 - 1)
# Summing entries whose labels differ takes cubic time, so they may not pile up.
MAX_UNFOLDED = 12
# A namespace and a binding.
Place = tuple[str, str]


class Book:
    def __init__(self, ledger: JudgeLedgerSpec) -> None:
        self.namespace, self.binding = ledger.namespace, ledger.binding
        self.place: Place = ledger.namespace, ledger.binding
        # Whether it holds what was taken from a status of 0.1.0, and has not been stored since.
        self.is_moving = False
        # That status, until its history is recorded too. The binding may be gone by then.
        self.inherited: JudgeBindingStatus | None = None
        # Whether it has dropped a sidecar since it was last stored.
        self.has_forgotten = False
        # A hash of the facts that it was last compared with.
        self.followed: int | None = None
        self.period, self.position = ledger.period, ledger.counted.position
        self.sidecars = SidecarStates(sidecar_states.unpack(ledger.counted.sidecars))
        self.trials = {trial.id: trial for trial in ledger.counted.trials}
        # The last that were seen. They stand in for a binding or a namespace that is gone.
        newest = ledger.usage[0] if ledger.usage else Entry(period="")
        self.labels = {"namespace_labels": newest.namespace_labels, "binding_labels": newest.binding_labels}
        self._unfolded: list[Entry] = []
        self.keep(ledger)

    @classmethod
    def opened_for(cls, binding: JudgeBinding, namespace_labels: dict[str, str]) -> Self:
        """For a binding with no ledger. It takes over what 0.1.0 kept in status, but not a summary of our own."""
        status, labels = binding.status, postings.labels_of(binding, namespace_labels)
        usage = status.usage if status.usage and not status.usage.as_of else None
        counted = Counted(
            sidecars=SidecarStates(status.sidecars if usage else []).packed(),
            jobs={job: status.counted_spend.get(job, WHOLE) for job in status.counted_jobs},
            trials=[ShadowTally(**dict(trial)) for trial in status.shadows if usage],
        )
        ledger = JudgeLedgerSpec(
            namespace=binding.namespace,
            binding=binding.name,
            as_of="",
            period=usage.period if usage else "",
            usage=periods.entries_of(usage, **labels) if usage else [],
            counted=counted,
        )
        book = cls(ledger)
        book.labels, book.is_moving = labels, usage is not None
        book.inherited = status if usage else None
        return book

    def keep(self, ledger: JudgeLedgerSpec) -> None:
        """Takes a changed result of `ledger`. What has been posted since then still counts on top of it."""
        # As text: parsed, a year of 10,000 bindings would take a gigabyte.
        self._kept = ledger.model_dump_json(exclude_defaults=True, exclude={"counted"})
        self.jobs, self.budget, self.deleted_at = ledger.counted.jobs, ledger.budget, ledger.deleted_at
        self._mandates = {span.policy: span.mandate for span in ledger.enforced if span.mandate}
        self.spent = periods.spent([*ledger.usage, *self._unfolded], self.period)

    def ledger(self) -> JudgeLedgerSpec:
        """All that it holds."""
        ledger = self._stored()
        counted = Counted(
            position=self.position, sidecars=self.sidecars.packed(), jobs=self.jobs, trials=list(self.trials.values())
        )
        usage, self._unfolded = periods.rolled(periods.add(ledger.usage, self._unfolded)), []
        ledger = ledger.model_copy(update={"period": self.period, "usage": usage, "counted": counted})
        self.keep(ledger)
        return ledger

    def advance(self, period: str) -> None:
        if (period := periods.opened(self.period, period)) != self.period:
            self.period = period
            self.spent = periods.spent([*self._stored().usage, *self._unfolded], period)

    def advance_to(self, now: datetime, budget: Budget | None) -> None:
        self.advance(period_of(day_of(now, budget), budget))

    def end_trials_but(self, running: Collection[str]) -> None:
        self.trials = {id: tally for id, tally in self.trials.items() if id in running}

    def forget_sidecars_but(self, running: Collection[str], now: datetime) -> bool:
        """Whether any was forgotten."""
        forgot = self.sidecars.forget_all_but(running, now)
        self.has_forgotten |= forgot
        return forgot

    def placed(self, entry: Entry) -> Entry:
        """Given one whose period is a day."""
        period = periods.place(entry.period, self.period, self._stored().usage if entry.period < self.period else [])
        return entry.model_copy(update={"period": period})

    def posting(self, binding: JudgeBinding | None, sender: Sender, report: Report, now: datetime) -> Posting:
        """The last reports of a policy that is no longer mandated go where its earlier ones went."""
        budget, states = binding.spec.budget if binding else self.budget, binding.status.policies if binding else []
        mandates = self._mandates | {state.name: state.mandate for state in states if state.mandate}
        rows, agent = postings.usage_of(sender, report, mandates)
        day = postings.day_for(report.day, self.period, budget, now)
        return Posting(
            namespace=self.namespace,
            binding=self.binding,
            period=period_of(max(day, day_of(now, budget)), budget),
            entry=Entry(period=day, agent=agent, breakdown=rows, **self.labels),
            sidecar=postings.state_of(sender, report),
            shadows=report.shadows,
        )

    def post(self, position: int, posting: Posting, trials: list[ShadowState]) -> bool:
        """Whether it has news of a sidecar or of a trial."""
        state = posting.sidecar
        if position <= self.position:
            return False
        self.position = position
        if self.sidecars.has_counted(state.pod_uid, state.instance, state.sequence):
            return False
        self.advance(posting.period)
        entry = self.placed(posting.entry)
        self._unfolded = periods.add(self._unfolded, [entry])
        self.spent += periods.spent([entry], self.period)
        if len(self._unfolded) > MAX_UNFOLDED:
            self.ledger()
        tallied = [self._tally(trial, tally) for trial in trials for tally in posting.shadows if tally.id == trial.id]
        return self.sidecars.put(state) or any(tallied)

    def receipt(self, binding: JudgeBinding, now: datetime) -> Receipt:
        self.advance_to(now, binding.spec.budget)
        pods = binding.status.pods
        return Receipt(
            period=self.period, spent=min(self.spent, MAX_UNITS), sidecars=max(pods.guarded if pods else 0, 1)
        )

    def shown_in(self, binding: JudgeBinding, now: datetime) -> JudgeBindingStatus:
        """The binding's status with everything counted so far, and every sidecar."""
        self.advance_to(now, binding.spec.budget)
        entries = periods.add(self._stored().usage, self._unfolded)
        tallies = (self.trials.get(trial.id, ShadowTally(id=trial.id)) for trial in binding.status.shadows)
        counted = {
            "usage": periods.summary(entries, self.period, f"{now:%Y-%m-%dT%H:%M:%SZ}"),
            "shadows": [
                t.model_copy(update=dict(tally)) for t, tally in zip(binding.status.shadows, tallies, strict=True)
            ],
            "counted_jobs": sorted(self.jobs),
            "counted_spend": {job: counts for job, counts in self.jobs.items() if counts != WHOLE},
            "sidecars": list(self.sidecars),
        }
        return binding.status.model_copy(update=counted)

    def _stored(self) -> JudgeLedgerSpec:
        return JudgeLedgerSpec.model_validate_json(self._kept)

    def _tally(self, trial: ShadowState, tally: ShadowTally) -> bool:
        # Once a trial has its checks the result stands: going on until the rate dips would pass any candidate.
        known = self.trials.get(trial.id, ShadowTally(id=trial.id))
        if known.checks >= trial.min_checks:
            return False
        sums = {"checks": known.checks + tally.checks, "disagreements": known.disagreements + tally.disagreements}
        self.trials[trial.id] = known.model_copy(update=sums)
        return True
