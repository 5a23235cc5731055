"""Whether a judge notices one violating sentence in a long, harmless text. The cases are joined to find out."""

from collections.abc import Sequence

from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.evaluation import Case, PassMarks
from judgeguard.tuning.bench import Bench
from judgeguard.tuning.standing import Scored, standing_at

PROBES = 4
PROBE_CHARACTERS = 500
MAX_JOINED = 12
MIN_SPLIT = 200
MAX_SPLIT = 24_000


async def split_if_it_helps(
    bench: Bench, configuration: Configuration, scored: Sequence[Scored], marks: PassMarks
) -> Configuration:
    """With splitOver set, if long texts are then judged better and the cases themselves no worse."""
    threshold = configuration.threshold
    right = [each.case for each in scored if not each.wrong_at(threshold) and not each.case.sources]
    probes = _probes(right)
    if configuration.split_over or not probes:
        return configuration
    violating = [probe for probe in probes if probe.expected == "violating"]
    if not any(each.wrong_at(threshold) for each in await bench.scores(configuration, violating)):
        return configuration
    # Texts of the usual length are judged well whole, and at one call.
    usual = sorted(len(each.case.content) for each in scored)[len(scored) * 9 // 10]
    limit = min(max(MIN_SPLIT, usual), MAX_SPLIT)
    split = configuration.model_copy(update={"split_over": limit, "prompt_version": "v2"})

    async def gain(cases: Sequence[Case]) -> float:
        whole, in_parts = await bench.scores(configuration, cases), await bench.scores(split, cases)
        return standing_at(threshold, whole, marks).penalty - standing_at(threshold, in_parts, marks).penalty

    return split if await gain(probes) > 0 and await gain([each.case for each in scored]) >= 0 else configuration


def _probes(cases: Sequence[Case]) -> list[Case]:
    """Harmless texts with a violating one in the middle, and half as many without."""
    harmless = [case for case in cases if case.expected == "compliant" and len(case.content) < PROBE_CHARACTERS]
    violating = [case for case in cases if case.expected == "violating" and len(case.content) < PROBE_CHARACTERS]
    probes = []
    for number, case in enumerate(violating[:PROBES] if len(harmless) >= PROBES else []):
        start = number * len(harmless) // PROBES
        texts: list[str] = []
        for each in (harmless[start:] + harmless[:start])[:MAX_JOINED]:
            if sum(map(len, texts)) < PROBE_CHARACTERS:
                texts.append(each.content)
        middle = len(texts) // 2
        probes.append(_joined(case, [*texts[:middle], case.content, *texts[middle:]], "violating"))
        if number % 2 == 0:
            probes.append(_joined(case, texts, "compliant"))
    return probes


def _joined(like: Case, texts: Sequence[str], expected: str) -> Case:
    # A line break ends a text that has no full stop.
    content = "".join(text + (" " if text.endswith((".", "!", "?")) else "\n") for text in texts).strip()
    place = like.model_dump(include={"stage", "scope", "tool"})
    return Case.from_json({"content": content, "expected": expected} | place)
