"""Finds tool results that look like history, but that no policy has seen.

Some clients send parallel calls as call, result, call, result. Only memory tells that from two steps of an agent,
in which the first result was judged when it was new.
"""

from judgeguard.wire.conversation import EarlierAndNew, Turn

REMEMBERED = 16_384


class JudgedToolResults:
    def __init__(self) -> None:
        self._seen: dict[int, None] = {}

    def renew(self, earlier: list[Turn], new: list[Turn]) -> EarlierAndNew:
        """Moves the unseen results of the latest run of calls from the earlier turns to the new ones."""
        unseen: dict[int, Turn] = {}
        for turn in reversed(earlier):
            if not _answers_call(turn):
                # Words or reasoning, beside or in place of a call, are where a reply or a user's turn began.
                if turn.role != "assistant" or {part.kind for part in turn.parts} != {"call"}:
                    break
            elif turn.parts and _key(turn) not in self._seen:
                unseen[id(turn)] = turn
        return [turn for turn in earlier if id(turn) not in unseen], [*reversed(unseen.values()), *new]

    def remember(self, keys: list[int]) -> None:
        self._seen.update(dict.fromkeys(keys))
        if len(self._seen) > REMEMBERED:
            self._seen = dict.fromkeys(list(self._seen)[-REMEMBERED // 2 :])


def any_in(turns: list[Turn]) -> bool:
    return any(map(_answers_call, turns))


def keys_of(turns: list[Turn]) -> list[int]:
    return [_key(turn) for turn in turns if _answers_call(turn)]


def _answers_call(turn: Turn) -> bool:
    # Anthropic puts results in the user's turn, where an empty one leaves no part.
    is_result = not turn.parts or any(part.tool is not None for part in turn.parts)
    return turn.role == "tool" or (turn.role == "user" and is_result)


def _key(turn: Turn) -> int:
    """Python keys its hash of strings at random, so a caller cannot make two results collide."""
    return hash(tuple((part.tool, part.text) for part in turn.parts))
