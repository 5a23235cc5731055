"""A run of `tune` with a screen: embed the cases, tune the judge, and put the screen before it if that pays."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from importlib.util import find_spec

from judgeguard.api.configuration import Configuration, ResolvedScreen
from judgeguard.api.errors import InputError, JudgeguardError
from judgeguard.api.model import JudgeModel
from judgeguard.api.spec.evaluation import PassMarks
from judgeguard.api.spec.screen import Head
from judgeguard.evaluation.figures import measure
from judgeguard.evaluation.marks import hold_all
from judgeguard.evaluation.runner import subject_of
from judgeguard.judge.check import JudgeError
from judgeguard.judge.detection import detector_of
from judgeguard.judge.screen.head import Reader, decide, obstacle
from judgeguard.judge.screen.pieces import pieces_of
from judgeguard.protocol.results import CaseResult, Sample, case_key
from judgeguard.protocol.sidecar_config import Embedder
from judgeguard.tuning.journal import Journal
from judgeguard.tuning.left_out import listed
from judgeguard.tuning.plan import TuningPlan
from judgeguard.tuning.purse import OutOfUnitsError
from judgeguard.tuning.run import MAX_HELD_OUT, Tuned, Watcher, run_tuning
from judgeguard.tuning.screen.specimens import Embedding, Specimen

MAX_LEARNT = 2_000
# Of --max-units. The rest is for the judge, without which a screen cannot be measured.
SHARE_OF_UNITS = Decimal("0.5")
_REFUSED = "No screen is added, as it does not earn its place: {}."


class EmbedderDownError(JudgeguardError):
    """The embedder gives no embeddings, so no screen can be fitted."""


async def run_with_screen(plan: TuningPlan, model: JudgeModel, journal: Journal, watcher: Watcher) -> Tuned:
    """The embedder goes first: it is quick, so its faults show before the judge is paid."""
    if find_spec("sklearn") is None:
        raise InputError("--screen: needs scikit-learn, which the image leaves out; run tune where pip installed it")
    embedding = Embedding(model.spec.identity(), Embedder.of(model), plan.max_units and plan.max_units * SHARE_OF_UNITS)
    specimens, problem = list(_specimens(plan)), None
    try:
        if plan.max_units is not None and embedding.price(specimens) > plan.max_units * SHARE_OF_UNITS:
            raise OutOfUnitsError
        watcher.on_stage(f"Embedding {len(specimens)} cases, for the screen")
        specimens = await embedding.run(specimens, watcher.on_check)
    except OutOfUnitsError:
        least = math.ceil(max(embedding.price(specimens), 2 * embedding.paid.units) / SHARE_OF_UNITS)
        problem = f"No screen is added: embedding the cases may take half of --max-units. Give at least {least}."
    except JudgeError as error:
        raise EmbedderDownError(f"JudgeModel {model.name}: {error}") from error
    paid = embedding.paid
    tuned = await run_tuning(
        plan._replace(max_units=plan.max_units and plan.max_units - paid.units),
        journal,
        watcher._replace(on_check=lambda units: watcher.on_check(paid.units + units)),
    )
    tuned = replace(tuned, units=tuned.units + paid.units, calls=tuned.calls + paid.screen_calls)
    if embedding.left_out:
        tuned.notes.append(f"Left out of the screen, as the embedder fails on them: {listed(embedding.left_out)}.")
    if plan.had_screen:
        tuned.notes.append("The policy's earlier screen is set aside: the figures before are those of its judge alone.")
    if problem is None and tuned.configuration.sources:
        problem = "No screen is added: the policy now has sources, and a screen reads a text alone."
    if problem:
        return _with_notes(tuned, problem)
    watcher.on_stage("Fitting the screen")
    return _screened(plan, model, specimens, tuned)


def _specimens(plan: TuningPlan) -> Iterator[Specimen]:
    configuration = plan.policy.configuration
    detector = detector_of(configuration.detect) if configuration.detect else None
    for cases, held_out in ((plan.split.search[:MAX_LEARNT], False), (plan.split.held_out[:MAX_HELD_OUT], True)):
        for case in cases:
            subject, pieces = subject_of(case, configuration), pieces_of(case.content)
            if subject and pieces and (detector is None or detector.find(case.content)):
                yield Specimen(case, subject, pieces, held_out)


def _screened(plan: TuningPlan, model: JudgeModel, specimens: Sequence[Specimen], tuned: Tuned) -> Tuned:
    # Here, as scikit-learn takes a second or more to load.
    from judgeguard.tuning.screen.fitting import NoScreenError, fit_screen, refit

    try:
        fit = fit_screen(specimens, plan.marks)
        blind = refit(fit.head, [each for each in specimens if not each.held_out], plan.marks)
    except NoScreenError as error:
        return _with_notes(tuned, _REFUSED.format(error))
    held_out = {case_key(each.case): each for each in specimens if each.held_out}
    reader = Reader(blind)
    after = [_behind(blind, reader, held_out.get(result.key), result) for result in tuned.after]
    wrong, wrong_alone = (sum(result.wrong for result in results) for results in (after, tuned.after))
    compared = f"of the {len(after)} held-out cases, the policy gets {wrong} wrong with it and {wrong_alone} without"
    if wrong > wrong_alone and (missed := _missed(after, plan.marks)):
        return _with_notes(tuned, _REFUSED.format(f"{compared}, and misses {', '.join(missed)}"))
    share = round(fit.decided / fit.cases, 2)
    screen = ResolvedScreen.from_json(fit.head.to_json() | {"decidedShare": share, "embedder": model.spec.identity()})
    configuration = tuned.configuration.model_copy(update={"screen": screen})
    return _with_notes(
        replace(tuned, configuration=configuration, improved=True, after=after),
        f"A screen is added. In cross-validation it decided {fit.decided} of {fit.cases} cases, {fit.wrong} of them "
        f"wrongly. And {compared}: those figures are of a screen fitted without them, while the printed one has "
        "learnt from every case. Gate the policy on other cases.",
        *_cautions(configuration, screen, tuned.after, after, model.name),
    )


def _behind(head: Head, reader: Reader, specimen: Specimen | None, result: CaseResult) -> CaseResult:
    """The result that the judge gave, with the screen before it."""
    if specimen is None or obstacle(head, specimen.subject):
        return result
    verdict, sample = decide(head, reader.read(specimen.case.content, specimen.vectors)), result.verdict
    if verdict.outcome != "skipped":
        sample = Sample(outcome=verdict.outcome, score=verdict.score, reason=verdict.reason, decided_by="screen")
    cost = {
        "units": sample.units + specimen.units,
        "screen_units": specimen.units,
        "latency_ms": round(sample.latency_ms + specimen.seconds * 1000, 1),
    }
    return result.model_copy(update={"samples": [sample.model_copy(update=cost)]})


def _missed(results: Sequence[CaseResult], marks: PassMarks) -> list[str]:
    return [mark.name for mark in hold_all(results, measure(results, marks.confidence), marks) if not mark.met]


def _cautions(
    configuration: Configuration, head: Head, alone: Sequence[CaseResult], after: Sequence[CaseResult], embedder: str
) -> Iterator[str]:
    if not head.with_context:
        # In a sidecar, a reply's context is the request that it answers.
        decides = "no reply of a model" if "Post" in head.stages else "only a conversation's first turn"
        yield (
            "The cases do not show that the screen can decide a turn with context, so it hands those on: in a sidecar "
            f"it decides {decides}, whatever eval reports. Add cases of both classes with context."
        )
    for stage in set(configuration.stages()) - set(head.stages):
        yield f"Too few cases have the stage {stage}, so there the screen hands every text on."
    if sum(each.verdict.units for each in after) > sum(each.verdict.units for each in alone):
        yield f"At the units of JudgeModel {embedder}, the screen costs more than it saves. Check its spec.units."


def _with_notes(tuned: Tuned, *notes: str) -> Tuned:
    return replace(tuned, notes=[*tuned.notes, *notes])
