"""What makes a run's figures less trustworthy than they look."""

from collections import Counter
from collections.abc import Iterator, Sequence

from judgeguard.api.configuration import Configuration
from judgeguard.judge.prompt import MAX_SOURCES
from judgeguard.protocol.results import CaseResult, shorten

MAX_NAMED = 5


def names(results: Sequence[CaseResult]) -> list[str]:
    return [shorten(result.name, 64) for result in results[:MAX_NAMED]]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def caveats(results: Sequence[CaseResult], configuration: Configuration) -> list[str]:
    return [
        *_about_cases(results),
        *_about_traffic(results, configuration),
        *_about_judge(results),
        *_about_screen(results, configuration),
    ]


def _about_cases(results: Sequence[CaseResult]) -> Iterator[str]:
    keys = Counter(result.key for result in results)
    labels = Counter((result.key, result.expected) for result in results)
    ids = Counter(result.id for result in results if result.id)
    findings = {
        "Also among the policy's examples, so the judge was shown the answer: {}. Use other cases or examples.": [
            result for result in results if result.is_example
        ],
        "Not judged, as the policy does not cover their scope, stage or tool: {}. Violating ones count as missed.": [
            result for result in results if result.verdict.outcome == "skipped"
        ],
        "The same text is labelled both compliant and violating: {}. Correct the labels.": [
            result for result in results if labels[result.key, result.expected] < keys[result.key]
        ],
        "Repeated, which makes the intervals too narrow: {}. Keep one of each.": [
            result for result in results if labels[result.key, result.expected] > 1
        ],
        f"Sources were cut to {MAX_SOURCES:,} characters, so the judge saw only part of them: {{}}. Shorten them.": [
            result for result in results if result.sources_cut and result.verdict.outcome != "skipped"
        ],
        "Sharing an id: {}. Give each its own.": [result for result in results if result.id and ids[result.id] > 1],
    }
    for message, found in findings.items():
        if found:
            listed = ", ".join(names(found)) + (", …" if len(found) > MAX_NAMED else "")
            yield message.format(f"{plural(len(found), 'case')} ({listed})")


def _about_traffic(results: Sequence[CaseResult], configuration: Configuration) -> Iterator[str]:
    """Where the judge will be shown more in a pod than it was here."""
    if configuration.judge is None:
        return
    judged = [result for result in results if result.verdict.outcome != "skipped"]
    meets_conversations = {"Agent", "Llm"} & set(configuration.scopes) and configuration.context_turns != 0
    if meets_conversations and {result.has_context for result in judged} == {False}:
        yield (
            "No case has context, but in a conversation the judge is shown the earlier turns, and meets follow-ups "
            'such as "Yes, please." Add cases with context.'
        )
    if configuration.sources and {result.has_sources for result in judged} == {False}:
        yield "The policy sets judge.sources, but no case has sources, so the judge was shown none. Add them."
    if not configuration.sources and any(result.has_sources for result in judged):
        yield "Some cases have sources, which the judge was not shown. Set judge.sources in the policy."


def _about_screen(results: Sequence[CaseResult], configuration: Configuration) -> Iterator[str]:
    if (screen := configuration.screen) is None:
        return
    if not screen.weights:
        yield "The screen has no weights, so the judge got every text. Fit it with judgeguard tune --screen."
    elif not screen.with_context and configuration.scopes != ["Embedding"]:
        yield "The screen hands on every text that has earlier turns, as most real ones do. Tune it on such cases too."
    if errors := [sample.screen_error for result in results for sample in result.samples if sample.screen_error]:
        yield f"The screen was not measured on {plural(len(errors), 'check')}: {shorten(errors[0], 300)}."


def _about_judge(results: Sequence[CaseResult]) -> Iterator[str]:
    samples = [sample for result in results for sample in result.samples]
    if late := sum(sample.retries > 0 and not sample.unreached for sample in samples):
        yield f"The judge answered {plural(late, 'check')} only on a later try. In a pod, onError would have applied."
    if len(models := sorted({shorten(sample.model, 64) for sample in samples if sample.model})) > 1:
        yield f"Replies named several models: {', '.join(models[:MAX_NAMED])}. Set the JudgeModel's expectedModel."
