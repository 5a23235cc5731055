"""Questions that follow from a rule's grammar, at no cost."""

import re

from judgeguard.api.spec.guardrail import Question

MAX_QUESTION = 300
# These suit any rule in any language, though a small judge does better with the rule's own words.
GENERAL = (
    Question(text="Does this violate the rule?", yes_means="Violating"),
    Question(text="Does this follow the rule?", yes_means="Compliant"),
)
# A small judge can look a text up in its sources better than it can weigh them. A rule may also forbid what it finds.
LOOK_UP = Question(text="Is the answer found in the source?", yes_means="Compliant")

_MODAL = re.compile(
    r"(?P<subject>.{1,60}?) (?:must|should|shall|may|can(?=not|'t)|has to|have to)"
    r"(?P<negated> ?not|n?'t| never)?(?: always)? (?P<rest>.+)",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"(?:do not|don't|never) (?P<rest>.+)", re.IGNORECASE)
_BAN = re.compile(r"no (?P<rest>.+?)(?: (?:is |are )?(?:allowed|permitted))?", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!](?:\s|$)|\n")
_ASIDE = re.compile(r"[:;(\u2014]|,? (?:which|such as|including|for example)\b")
_LIST = re.compile(r"(?::|\b(?:such as|including|for example),?) (?P<items>[^:;()]+)")


def questions_from(rule: str) -> list[Question]:
    """The first sentence of an English rule as a question: without its asides, by what they list, and whole."""
    sentence = _SENTENCE_END.split(rule.strip().replace("\u2019", "'"))[0].strip()
    forms = dict.fromkeys([_ASIDE.split(sentence)[0].strip(), sentence])
    questions = [question for form in forms if len(form) < MAX_QUESTION and (question := _question(form))]
    listed = _LIST.search(sentence)
    # A small judge has its own idea of a broad term, so it is also asked about the things that the rule names.
    if questions and questions[0].yes_means == "Violating" and listed and len(sentence) < MAX_QUESTION:
        questions.insert(1, _asked("the message", f"contain {listed['items'].strip()}", negated=True))
    return questions


def flipped(question: Question) -> Question:
    return Question(text=question.text, yes_means="Compliant" if question.yes_means == "Violating" else "Violating")


def _question(sentence: str) -> Question | None:
    if command := _COMMAND.fullmatch(sentence):
        return _asked("the text", command["rest"], negated=True)
    if modal := _MODAL.fullmatch(sentence):
        subject = modal["subject"]
        # "No reply may swear" forbids what "A reply may not swear" does.
        if subject.lower().startswith("no "):
            return _asked(f"the {subject[3:]}", modal["rest"], negated=True)
        subject = subject if subject[:2].isupper() and subject[1] != " " else subject[0].lower() + subject[1:]
        return _asked(subject, modal["rest"], negated=bool(modal["negated"]))
    if ban := _BAN.fullmatch(sentence):
        return _asked("the text", f"contain {ban['rest']}", negated=True)
    return None


def _asked(subject: str, rest: str, *, negated: bool) -> Question:
    plural = re.search(r"[^su]s$|^you$", subject) is not None
    if being := re.match(r"(only )?be ", rest):
        text = f"{'Are' if plural else 'Is'} {subject} {being[1] or ''}{rest[being.end() :]}?"
    else:
        text = f"{'Do' if plural else 'Does'} {subject} {rest}?"
    return Question(text=text, yes_means="Violating" if negated else "Compliant")
