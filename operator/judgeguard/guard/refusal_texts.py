"""The words in which policies block a call, and how to know them again in a conversation."""

import re
from collections.abc import Iterable

from judgeguard.protocol.sidecar_config import ResolvedPolicy
from judgeguard.wire.conversation import Turn

EARLIER_MESSAGE = " An earlier message in this conversation may be the cause."
# A message has at most 1,000 characters, and an agent's words around it are few.
_LONGEST = 3_000
_CODE = re.compile(r"""code\\?["']?\s*[:=]\s*\\?["']?judge_blocked""")
_ERROR = re.compile(r"error|exception|\b400\b|judge_blocked", re.IGNORECASE)


def for_violation(policy: ResolvedPolicy) -> str:
    return policy.configuration.action.message or f"Blocked by the policy {policy.name}."


def for_media(policy: ResolvedPolicy) -> str:
    default = f"The policy {policy.name} allows no images, audio or files, as it cannot judge them."
    return policy.configuration.action.message or default


class RefusalTexts:
    def __init__(self, policies: Iterable[ResolvedPolicy]) -> None:
        self._policies: dict[str, list[str]] = {}
        for policy in policies:
            media = [for_media(policy)] if policy.configuration.on_media == "Block" else []
            for message in filter(None, {text.strip() for text in (for_violation(policy), *media)}):
                self._policies.setdefault(message, []).append(policy.name)
        self._marks = (*self._policies, "judge_blocked")

    def authors(self, turn: Turn) -> list[str]:
        """The policies whose refusal this reply may be: as a sidecar gave it, or as an agent shows the error."""
        if not turn.parts or len(text := turn.parts[0].text) > _LONGEST:
            return []
        for mark in self._marks:
            if mark in text:
                return self._authors(text) if all(part.keys for part in turn.parts[1:]) else []
        return []

    def _authors(self, text: str) -> list[str]:
        quoted = [message for message in self._policies if message in text]
        if not quoted:
            # An error's text may have the message's quotes and line breaks escaped.
            return [name for names in self._policies.values() for name in names] if _CODE.search(text) else []
        message = max(quoted, key=len)
        before, _, after = text.partition(message)
        alone = not before.strip() and after.strip() in ("", EARLIER_MESSAGE.strip())
        # After an empty line, it ended a streamed reply that had begun.
        shown = (alone or _ERROR.search(before[:80])) and not before.endswith("\n\n")
        return self._policies[message] if shown or _CODE.search(text) else []
