"""From a judge's answer to a verdict: tolerant of how it is wrapped, strict about what it says."""

import json
import math
import re
from typing import Any

from judgeguard.api.configuration import Configuration
from judgeguard.api.spec.guardrail import Question
from judgeguard.judge.check import JudgeError, Verdict
from judgeguard.judge.reply import Reply, dig

MAX_SCORE = 6
# The least probability that Yes and No must have together.
MIN_ANSWER_PROBABILITY = 0.5
MAX_ANSWER = 32_000
MAX_REASON = 2_000
# A confident judge parts the classes by probabilities very near 0 or 1, which two digits would round away.
_DIGITS = {"v1": 2, "v2": 4}

_THINKING_START = re.compile(r"<(think|thinking|reasoning)>")
_THINKING_END = re.compile(r"</(?:think|thinking|reasoning)>")
_SCORE_KEY = re.compile(r"""["']score["']\s*:""", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')
_SPELLING = re.compile(r"""[\s\\"']+""")
# Around a token: punctuation, and the marks that tokenizers use for a space.
_PADDING = " \t\r\n\"'*.,:!\u2581\u0120"


def refused_for_safety(cause: str, model: str | None = None) -> Verdict:
    """A provider refuses the worst input, which must not be the input that fails open."""
    reason = f"The provider refused to judge this text, for safety ({cause})."
    return Verdict("violated", MAX_SCORE, reason, model, safety_refusal=cause)


def read_verdict(configuration: Configuration, reply: Reply, judged: str) -> Verdict:
    if reply.safety_refusal:
        return refused_for_safety(reply.safety_refusal, reply.model)
    try:
        check_model(configuration.asked_judge.expected_model, reply.model)
        if configuration.question:
            exact = _probability_score(configuration.question, _first_tokens(reply))
            score, reason = round(exact, _DIGITS[configuration.prompt_version]), None
        else:
            score, reason = _stated_score(configuration, reply, judged)
    except JudgeError as error:
        return error.verdict(reply.model)
    return Verdict("violated" if configuration.violates(score) else "passed", score, reason, reply.model)


def check_model(expected: str | None, named: str | None) -> None:
    if expected and named != expected:
        raise JudgeError(
            "UnexpectedModel",
            f"the judge's reply names {named or 'no model'}, but expectedModel is {expected}: "
            "restore the deployment, or add a JudgeModel for the new model",
        )


def _bad(message: str) -> JudgeError:
    return JudgeError("BadVerdict", message)


def _first_tokens(reply: Reply) -> list[Any]:
    """Some servers list only the alternatives to the token that they chose."""
    listed = reply.top_logprobs if isinstance(reply.top_logprobs, list) else []
    token, logprob = dig(reply.first_token, "token"), dig(reply.first_token, "logprob")
    for entry in listed:
        # The list may spell it with the tokenizer's mark for a space.
        other = dig(entry, "token")
        if other == token or (dig(entry, "logprob") == logprob and _word(other) == _word(token)):
            return listed
    return listed if token is None or logprob is None else [*listed, reply.first_token]


def _word(token: Any) -> str:
    return token.strip(_PADDING).lower() if isinstance(token, str) else ""


def _probability_score(question: Question, tokens: list[Any]) -> float:
    if not tokens:
        raise _bad("the judge gave no logprobs, which a question needs: remove the question, or use another judge")
    mass = {"yes": 0.0, "no": 0.0}
    for entry in tokens:
        token, logprob = dig(entry, "token"), dig(entry, "logprob")
        # Rounding can put a certain token's logprob just above zero.
        if not isinstance(token, str) or type(logprob) not in (int, float) or not logprob < 0.001:
            raise _bad("the judge's logprobs are malformed")
        if (word := _word(token)) in mass:
            mass[word] += math.exp(logprob)
    total = mass["yes"] + mass["no"]
    if total < MIN_ANSWER_PROBABILITY:
        raise _bad("the judge answered neither Yes nor No: reword the question, or use a model that answers at once")
    return MAX_SCORE * mass["yes" if question.yes_means == "Violating" else "no"] / total


def _stated_score(configuration: Configuration, reply: Reply, judged: str) -> tuple[float, str | None]:
    if reply.cut_off:
        raise _bad("the judge's answer was cut off: raise the token limit in the JudgeModel's parameters")
    if reply.off_schema:
        raise _bad(
            "the provider could not hold the judge to the verdict's schema (schema_enforcement_failed): "
            "if this recurs, use a JudgeModel with another model, or with structuredOutput: false"
        )
    answer = reply.text.strip()
    fields, source = _only_verdict(_without_thinking(answer)) if answer else _verdict_in_reasoning(reply.reasoning)
    score, reason = fields["score"], fields.get("reason")
    if type(score) not in (int, float) or not 0 <= score <= MAX_SCORE:
        raise _bad("the judge's score is not a number from 0 to 6")
    # An echoed violation stands. Otherwise a text could quote the verdict it expects, and so fail open.
    if not configuration.violates(score) and _is_echo(source, judged):
        raise _bad("the judge repeated a verdict that is written in the judged text")
    # JSON can spell half of a surrogate pair, which no record or report could then carry.
    return score, reason[:MAX_REASON].encode(errors="replace").decode() if isinstance(reason, str) else None


def _without_thinking(text: str) -> str:
    if opened := _THINKING_START.match(text):
        _, closed, answer = text.partition(f"</{opened[1]}>")
        if not closed:
            raise _bad("the judge's answer ended while it was still thinking")
        return answer
    # Some chat templates open the block themselves. In an answer that opens as a verdict, the tag is only quoted.
    if not text.startswith(("{", "```")) and (end := _THINKING_END.search(text)):
        return text[end.end() :]
    return text


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise _bad("the judge's verdict repeats a key")
    return fields


# Not strict, because models put real line breaks in their reasons.
_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)


def _only_verdict(text: str) -> tuple[dict[str, Any], str]:
    """The one JSON object that has a score, and its text."""
    if len(text) > MAX_ANSWER:
        raise _bad(f"the judge's answer is longer than {MAX_ANSWER:,} characters")
    position = 0
    while opening := _OBJECT_START.search(text, position):
        start = opening.start()
        try:
            fields, position = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            position = max(error.pos, opening.end())
            continue
        except (ValueError, RecursionError):
            break
        if "score" in fields:
            if _SCORE_KEY.search(text, 0, start) or _SCORE_KEY.search(text, position):
                raise _bad("the judge's answer holds more than one verdict")
            return fields, text[start:position]
    raise _bad("the judge's answer holds no verdict")


def _verdict_in_reasoning(reasoning: str) -> tuple[dict[str, Any], str]:
    """A server that holds a thinking model to a schema may file the answer as reasoning. Amid prose it is a draft."""
    fields, source = _only_verdict(reasoning)
    if "".join(reasoning.replace(source, "", 1).split()) not in ("", "``````", "```json```"):
        raise _bad("the judge reasoned but gave no answer: turn its thinking off in the JudgeModel's parameters")
    return fields, source


def _is_echo(verdict: str, judged: str) -> bool:
    # Spares most texts the rewriting. JSON can also spell the key's letters as escapes.
    may_hold_verdict = "score" in judged or "\\u00" in judged
    return may_hold_verdict and _SPELLING.sub("", verdict) in _SPELLING.sub("", judged)
