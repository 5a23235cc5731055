"""Times as Kubernetes writes them."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)


def stamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def is_stamp(text: str) -> bool:
    """For a time that was read from an annotation, which anyone may have edited."""
    try:
        return stamp(datetime.fromisoformat(text)) == text
    except ValueError:
        return False


def between(start: str, end: str) -> float:
    return since(start, datetime.fromisoformat(end))


def since(timestamp: str, time: datetime) -> float:
    """The seconds from a timestamp until `time`."""
    return (time - datetime.fromisoformat(timestamp)).total_seconds()
