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

_THINKING_START = re.compile(r"<(think|thinking|reasoning)>")
_THINKING_END = re.compile(r"</(?:think|thinking|reasoning)>")
_SCORE_KEY = re.compile(r"""["']score["']\s*:""", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')
_SPELLING = re.compile(r"""[\s\\"']+""")
# Around a token: punctuation, and the marks that tokenizers use for a space.
_PADDING = " \t\r\n\"'*.,:!\u2581\u0120"


def filtered(model: str | None = None) -> Verdict:
    """A provider's filter stops the worst input, which must not be the input that fails open."""
    return Verdict("violated", MAX_SCORE, "The provider's content filter refused to judge this text.", model)


def read_verdict(configuration: Configuration, reply: Reply, judged: str) -> Verdict:
    if reply.filtered:
        return filtered(reply.model)
    try:
        _check_model(configuration.judge.expected_model, reply.model)
        if reply.declined:
            raise JudgeError("Refused", "the judge declined to give a verdict")
        if configuration.question:
            score, reason = _probability_score(configuration.question, reply.top_logprobs), None
        else:
            score, reason = _stated_score(configuration, reply, judged)
    except JudgeError as error:
        return error.verdict(reply.model)
    return Verdict("violated" if configuration.violates(score) else "passed", score, reason, reply.model)


def _check_model(expected: str | None, named: str | None) -> None:
    if expected and named != expected:
        raise JudgeError(
            "UnexpectedModel",
            f"the judge's reply names {named or 'no model'}, but expectedModel is {expected}: "
            "restore the deployment, or add a JudgeModel for the new model",
        )


def _bad(message: str) -> JudgeError:
    return JudgeError("BadVerdict", message)


def _probability_score(question: Question, top_logprobs: Any) -> float:
    if not isinstance(top_logprobs, list) or not top_logprobs:
        raise _bad("the judge gave no logprobs, which a question needs: remove the question, or use another judge")
    mass = {"yes": 0.0, "no": 0.0}
    for entry in top_logprobs:
        token, logprob = dig(entry, "token"), dig(entry, "logprob")
        # Rounding can put a certain token's logprob just above zero.
        if not isinstance(token, str) or type(logprob) not in (int, float) or not logprob < 0.001:
            raise _bad("the judge's logprobs are malformed")
        if (word := token.strip(_PADDING).lower()) in mass:
            mass[word] += math.exp(logprob)
    total = mass["yes"] + mass["no"]
    if total < MIN_ANSWER_PROBABILITY:
        raise _bad("the judge answered neither Yes nor No: reword the question, or use a model that answers at once")
    return round(MAX_SCORE * mass["yes" if question.yes_means == "Violating" else "no"] / total, 2)


def _stated_score(configuration: Configuration, reply: Reply, judged: str) -> tuple[float, str | None]:
    if reply.cut_off:
        raise _bad("the judge's answer was cut off: raise the token limit in the JudgeModel's parameters")
    fields, source = _only_verdict(_without_thinking(reply.text.strip()))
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


def _is_echo(verdict: str, judged: str) -> bool:
    # Spares most texts the rewriting. JSON can also spell the key's letters as escapes.
    may_hold_verdict = "score" in judged or "\\u00" in judged
    return may_hold_verdict and _SPELLING.sub("", verdict) in _SPELLING.sub("", judged)
