"""OpenAI's API, and Azure's variant of it."""

import re
from dataclasses import replace

from judgeguard.wire.base import WireApi
from judgeguard.wire.formats.chat import Chat
from judgeguard.wire.formats.embeddings import read_inputs
from judgeguard.wire.formats.openai_shared import error
from judgeguard.wire.formats.responses import Compaction, InputTokens, Responses
from judgeguard.wire.routes import PREFIX

_STORED = rf"{PREFIX}/responses/(?!input_tokens$|compact$)[^/]+"
API = WireApi(
    error=error,
    judged={
        rf"POST {PREFIX}/chat/completions": Chat(),
        rf"POST {PREFIX}/responses": Responses(),
        rf"POST {PREFIX}/responses/compact": Compaction(),
        rf"POST {PREFIX}/responses/input_tokens": InputTokens(),
    },
    embeddings=rf"POST {PREFIX}/embeddings",
    read_inputs=read_inputs,
    fetched={rf"GET {_STORED}|POST {_STORED}/cancel": Responses()},
    harmless=(rf"(?:GET|HEAD) {PREFIX}/models(?:/.+)?", rf"DELETE {_STORED}"),
)
AZURE_API = replace(
    API,
    key_headers=lambda key, sent: {"api-key": key},
    path_models=re.compile(r"/deployments/([^/]+)", re.IGNORECASE).findall,
)
