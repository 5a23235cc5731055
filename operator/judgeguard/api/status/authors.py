"""Who changed a policy. Admission keeps the list in an annotation, and each revision has a copy."""

from pydantic import Field, TypeAdapter, ValidationError

from judgeguard.api.base import Model

MAX_AUTHORS = 50


class Change(Model):
    user: str = Field(description="Who, as the API server authenticated them.")
    time: str = Field(description="When they last edited its spec.")


_CHANGES = TypeAdapter(list[Change])


def parse_changes(annotation: str) -> list[Change]:
    try:
        return _CHANGES.validate_json(annotation)
    except ValidationError:
        return []


def render_changes(changes: list[Change]) -> str:
    return _CHANGES.dump_json(changes).decode()


def merge_changes(*lists: list[Change]) -> list[Change]:
    """Each user's latest change, oldest first."""
    latest = {c.user: c for c in sorted((c for changes in lists for c in changes), key=lambda change: change.time)}
    return sorted(latest.values(), key=lambda change: change.time)[-MAX_AUTHORS:]
