"""Finds the tool behind a result, from the id of its call."""


class Calls:
    """Some servers repeat ids, or leave them empty. An id is free for another tool once it has been answered."""

    def __init__(self) -> None:
        self._tools: dict[str, str] = {}
        self._unanswered: set[str] = set()

    def made(self, call_id: str, tool: str) -> None:
        # A result could be either's, and every policy covers a tool with no name.
        shared = call_id in self._unanswered and self._tools[call_id] != tool
        self._tools[call_id] = "" if shared else tool
        self._unanswered.add(call_id)

    def answered(self, call_id: str) -> str:
        """The tool's name, or an empty one if it is not known."""
        self._unanswered.discard(call_id)
        return self._tools.get(call_id, "")
