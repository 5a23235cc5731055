"""How a format cuts a streamed reply into frames."""

from abc import ABC, abstractmethod


class Framing(ABC):
    content_type: str
    # A frame that clients ignore, sent while the others are held.
    keepalive: bytes
    # Whether a frame must be parsed before its JSON can be searched.
    hides_text = False

    def __init__(self) -> None:
        self.rest = bytearray()

    @abstractmethod
    def feed(self, chunk: bytes) -> list[bytes]:
        """The frames that this chunk completes, each with all its bytes. What is left over stays in `rest`."""

    @staticmethod
    @abstractmethod
    def parse(frame: bytes) -> tuple[str, bytes]:
        """The event's name and data. Raises ValueError for what is no part of the format."""

    @staticmethod
    @abstractmethod
    def with_data(original: bytes, data: bytes) -> bytes:
        """The same frame, with other data."""

    @staticmethod
    def mended(original: bytes, edited: bytes) -> bytes:
        """A frame in whose bytes a word was replaced, with any length and checksum made right."""
        return edited

    @staticmethod
    def as_first(frames: bytes) -> bytes:
        """Frames of the sidecar's own, as they must be if no other has come before them."""
        return frames

    @staticmethod
    def opens(first: bytes) -> bool:
        """Whether a body whose label is in doubt is a stream, by its first byte that is not blank."""
        return first not in b"{["

    @classmethod
    def carries(cls, content_type: str, *, asked: bool = False) -> bool:
        """Whether the label is that of a stream. If one was asked for, any label but JSON's is."""
        content_type = content_type.lower()
        return content_type.startswith(cls.content_type) or (asked and "json" not in content_type)
