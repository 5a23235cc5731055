"""Where each format's stream carries its texts, for whoever edits them."""

from judgeguard.wire.base import WireFormat
from judgeguard.wire.formats.anthropic import Messages
from judgeguard.wire.formats.bedrock.converse import Converse
from judgeguard.wire.formats.bedrock.invoke import Invoke
from judgeguard.wire.formats.chat import Chat
from judgeguard.wire.formats.gemini.generate import Generate, StreamArray, StreamEvents
from judgeguard.wire.formats.responses import Responses
from judgeguard.wire.pieces.base import PieceReader
from judgeguard.wire.pieces.bedrock import ConversePieces, InvokePieces
from judgeguard.wire.pieces.chat import ChatPieces
from judgeguard.wire.pieces.gemini import GeminiPieces
from judgeguard.wire.pieces.messages import MessagesPieces
from judgeguard.wire.pieces.responses import ResponsesPieces

READERS: dict[type[WireFormat], type[PieceReader]] = {
    Chat: ChatPieces,
    Converse: ConversePieces,
    Invoke: InvokePieces,
    Messages: MessagesPieces,
    Responses: ResponsesPieces,
    **dict.fromkeys((Generate, StreamArray, StreamEvents), GeminiPieces),
}


def reader_for(wire: WireFormat) -> PieceReader | None:
    """None for a format whose streams cannot be edited."""
    return READERS[type(wire)](wire) if type(wire) in READERS else None
