"""Finds tool results that look like history, but that no policy has seen.

Some clients send parallel calls as call, result, call, result. Only memory tells that from two steps of an agent,
in which the first result was judged when it was new.
"""

from itertools import accumulate

from judgeguard.wire.conversation import EarlierAndNew, Turn

REMEMBERED = 16_384
# More than a model calls at once. The rest of a long run that is new to this sidecar is history.
RENEWED = 256


class JudgedToolResults:
    def __init__(self) -> None:
        self._seen: dict[int, None] = {}

    def renew(self, earlier: list[Turn], new: list[Turn]) -> tuple[EarlierAndNew, list[int]]:
        """Moves the unseen results of the latest run of calls from the earlier turns to the new ones.

        It also gives the keys to `remember` once the request has passed.
        """
        run = _latest_run(earlier)
        keys = [_key(turn) for turn in (*run, *new) if turn.parts and _answers_call(turn)]
        # One key for a run up to a result, so that a long run needs no more memory than a short one.
        so_far = list(accumulate(keys, lambda before, key: hash((before, key))))
        unseen: dict[int, Turn] = {}
        for index in reversed(range(len(run))):
            if so_far[index] in self._seen or len(unseen) == RENEWED:
                break
            if keys[index] not in self._seen:
                unseen[id(run[index])] = run[index]
        split = [turn for turn in earlier if id(turn) not in unseen], [*reversed(unseen.values()), *new]
        return split, [*map(_key, unseen.values()), *keys[len(run) :], *so_far[-1:]]

    def remember(self, keys: list[int]) -> None:
        self._seen.update(dict.fromkeys(keys))
        if len(self._seen) > REMEMBERED:
            self._seen = dict.fromkeys(list(self._seen)[-REMEMBERED // 2 :])


def any_in(turns: list[Turn]) -> bool:
    return any(map(_answers_call, turns))


def _latest_run(turns: list[Turn]) -> list[Turn]:
    results = []
    for turn in reversed(turns):
        if _answers_call(turn):
            results += [turn] if turn.parts else []
        # Words or reasoning, beside or in place of a call, are where a reply or a user's turn began.
        elif turn.role != "assistant" or {part.kind for part in turn.parts} != {"call"}:
            break
    return results[::-1]


def _answers_call(turn: Turn) -> bool:
    # Anthropic puts results in the user's turn, where an empty one leaves no part.
    is_result = not turn.parts or any(part.tool is not None for part in turn.parts)
    return turn.role == "tool" or (turn.role == "user" and is_result)


def _key(turn: Turn) -> int:
    """Python keys its hash of strings at random, so a caller cannot make two results collide."""
    return hash(tuple((part.tool, part.text) for part in turn.parts))
