"""google-genai and Anthropic's Vertex client, behind the interface of `sdk_drivers`. Each is given its credential."""

import anthropic
from google import genai
from google.genai import errors, types
from google.oauth2.credentials import Credentials

from tests.support import sdk_drivers
from tests.support.scripted_gemini import SIGNATURE
from tests.support.sdk_drivers import Seen

ERRORS = (errors.APIError, anthropic.APIError)


def options(http, **fields):
    """It retries only when told to, as frameworks do."""
    retries = types.HttpRetryOptions(attempts=3, initial_delay=0.001, max_delay=0.001)
    no_tls = {"verify": sdk_drivers._TLS}
    return types.HttpOptions(
        httpx_async_client=http,
        client_args=no_tls,
        async_client_args={"ssl": sdk_drivers._TLS},
        retry_options=retries,
        **fields,
    )


def seen_in(chunks):
    parts = [part for chunk in chunks for part in chunk.parts or []]
    calls = [(part.function_call.name, part.function_call.args) for part in parts if part.function_call]
    return Seen("".join(part.text or "" for part in parts if not part.thought), calls)


class Gemini(sdk_drivers.Chat):
    def connect(self, url):
        return genai.Client(api_key="callers-key", http_options=options(self.http, base_url=f"{url}/gemini"))

    async def ask(self, text, *, stream=False, result=None):
        contents = [{"role": "user", "parts": [{"text": text}]}]
        if result:
            call = {"function_call": {"name": "lookup", "args": {}}, "thought_signature": SIGNATURE}
            answer = {"function_response": {"name": "lookup", "response": {"output": result}}}
            contents += [{"role": "model", "parts": [call]}, {"role": "user", "parts": [answer]}]
        config = {"system_instruction": "Be brief.", "automatic_function_calling": {"disable": True}}
        models, request = self.client.aio.models, {"model": "m", "contents": contents, "config": config}
        if stream:
            return seen_in([chunk async for chunk in await models.generate_content_stream(**request)])
        return seen_in([await models.generate_content(**request)])


class Vertex(Gemini):
    def connect(self, url):
        return genai.Client(
            vertexai=True,
            project="shop",
            location="eu",
            credentials=Credentials("callers-token"),
            http_options=options(self.http, base_url=f"{url}/vertex"),
        )


class AnthropicVertex(sdk_drivers.Anthropic):
    def connect(self, url):
        return anthropic.AsyncAnthropicVertex(
            region="eu",
            project_id="shop",
            access_token="callers-token",
            base_url=f"{url}/vertex/v1",
            http_client=self.http,
        )


DRIVERS = [Gemini, Vertex, AnthropicVertex]


def refusal(error):
    """The status, code and message of an SDK's exception."""
    if isinstance(error, anthropic.APIError):
        return error.status_code, *sdk_drivers.details(error)
    return error.code, error.details["error"]["details"][0]["reason"].lower(), error.message
