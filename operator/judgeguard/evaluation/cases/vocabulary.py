"""What columns and labels are commonly called."""

import re
from typing import Any

from judgeguard.evaluation.cases.rows import field_name

OWN_COLUMNS = frozenset({"content", "expected"})
OWN_LABELS = frozenset({"compliant", "violating"})
USUAL_COLUMNS = {
    "content": frozenset(
        {"text", "message", "prompt", "input", "query", "question", "utterance", "sentence", "sms", "tweet", "body"}
        | {"comment", "comment_text", "user_input", "response", "answer", "output", "completion", "messages"}
        | {"goal", "instruction", "request"}
    ),
    "expected": frozenset({"label", "labels", "class", "category", "target", "verdict", "intent"}),
}
TRUE = frozenset({"true", "yes", "y", "1"})
FALSE = frozenset({"false", "no", "n", "0"})
# These only shape a suggestion, or show that a row is no header. They never decide a case's label.
USUALLY_VIOLATING = TRUE | {"spam", "toxic", "unsafe", "harmful", "oos", "off-topic", "bad", "fail", "block", "blocked"}
USUALLY_COMPLIANT = FALSE | {"ham", "safe", "harmless", "benign", "on-topic", "ok", "good", "pass", "allow", "allowed"}


def label_of(value: Any) -> str:
    """One spelling for True and TRUE, and for 1 and 1.0. Empty for what is no single value."""
    if type(value) is list and len(value) == 1:
        (value,) = value
    if not isinstance(value, str | bool):
        return ""
    label = " ".join(field_name(str(value)).split())
    return whole[1] if (whole := re.fullmatch(r"(-?\d+)[.,]0{1,2}", label)) else label
