"""A client for the sidecar's POST /v1/check, to guard what no proxy sees."""

import asyncio
import copy
import dataclasses
import functools
import inspect
import json
import os
import random
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, overload

import httpx
from pydantic import BaseModel, StrictBool, TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from judgeguard.api.base import Json
from judgeguard.api.errors import InputError, JudgeguardError
from judgeguard.api.names import SIDECAR_PORT
from judgeguard.api.spec.guardrail import Scope, Stage

__all__ = ["BlockedError", "BusyError", "Client", "Result", "UnavailableError", "guard"]

# The sidecar ends every check itself, at the latest after a 10m judge timeout and a 10m review.
TIMEOUT = 1260.0
# Of a check that finds the sidecar busy, as in the OpenAI and Anthropic SDKs.
RETRIES = 2

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class Result:
    allowed: StrictBool
    # One decision record for each policy that applied.
    decisions: list[Json]
    message: str | None = None
    # The text to use in place of the one that was checked, if a Mask policy applied.
    content: str | None = None

    def raise_if_blocked(self) -> None:
        if not self.allowed:
            raise BlockedError(self.message or "Blocked by a guardrail.", self.decisions)


class BlockedError(JudgeguardError):
    """A policy refused the content, or could not judge it and has `onError: Block`."""

    def __init__(self, message: str, decisions: list[Json]) -> None:
        super().__init__(message, decisions)
        self.message = message
        self.decisions = decisions

    def __str__(self) -> str:
        return self.message


class UnavailableError(JudgeguardError):
    """The sidecar gave no decision, so nothing is allowed."""


class BusyError(UnavailableError):
    """The sidecar had no room for the check. It may have after `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Client:
    """Holds no connection, so one instance serves any thread or event loop and needs no closing."""

    def __init__(self, url: str | None = None, *, timeout: float = TIMEOUT) -> None:
        self._url = url
        self._timeout = httpx.Timeout(timeout, connect=min(timeout, 5))

    @property
    def url(self) -> str:
        return (self._url or os.environ.get("JUDGEGUARD_URL") or f"http://127.0.0.1:{SIDECAR_PORT}").rstrip("/")

    def check(
        self,
        content: str,
        *,
        scope: Scope,
        stage: Stage,
        context: str | None = None,
        tool: str | None = None,
        sources: Sequence[str] | None = None,
        request_id: str | None = None,
        user: str | None = None,
    ) -> Result:
        with self._failing_closed(), httpx.Client(**self._options()) as http:
            http.headers.update(_caller(request_id, user))
            request = self._request(http, content, scope, stage, context, tool, sources)
            for _ in range(RETRIES):
                try:
                    return _result(http.send(request))
                except BusyError as busy:
                    time.sleep(_pause(busy))
            return _result(http.send(request))

    async def acheck(
        self,
        content: str,
        *,
        scope: Scope,
        stage: Stage,
        context: str | None = None,
        tool: str | None = None,
        sources: Sequence[str] | None = None,
        request_id: str | None = None,
        user: str | None = None,
    ) -> Result:
        with self._failing_closed():
            async with httpx.AsyncClient(**self._options()) as http:
                http.headers.update(_caller(request_id, user))
                request = self._request(http, content, scope, stage, context, tool, sources)
                for _ in range(RETRIES):
                    try:
                        return _result(await http.send(request))
                    except BusyError as busy:
                        await asyncio.sleep(_pause(busy))
                return _result(await http.send(request))

    def _options(self) -> dict[str, Any]:
        # A pod's HTTP_PROXY must not see what is meant for its own sidecar.
        return {"timeout": self._timeout, "trust_env": False, "verify": _tls()}

    def _request(
        self,
        http: httpx.Client | httpx.AsyncClient,
        content: str,
        scope: Scope,
        stage: Stage,
        context: str | None,
        tool: str | None,
        sources: Sequence[str] | None,
    ) -> httpx.Request:
        if isinstance(sources, str):
            raise InputError("sources must be a list of texts: write sources=[text]")
        fields: Json = {"scope": scope, "stage": stage, "content": content, "context": context, "tool": tool}
        # Left out when there are none, as an older sidecar refuses the field.
        fields["sources"] = list(sources or ()) or None
        body = json.dumps({name: value for name, value in fields.items() if value is not None}, ensure_ascii=False)
        headers = {"Content-Type": "application/json"}
        return http.build_request(
            "POST", f"{self.url}/v1/check", content=body.encode(errors="replace"), headers=headers
        )

    @contextmanager
    def _failing_closed(self) -> Iterator[None]:
        try:
            yield
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise UnavailableError(
                f"no answer from the Judgeguard sidecar at {self.url} ({type(error).__name__}): "
                "check JUDGEGUARD_URL, and that a JudgeBinding selects this pod"
            ) from error


# Loading the certificate authorities costs far more than a check does.
_tls = functools.cache(httpx.create_ssl_context)
_RESULT = TypeAdapter(Result)


def _caller(request_id: str | None, user: str | None) -> httpx.Headers:
    given = {"x-request-id": request_id, "x-judgeguard-user": user}
    if any(value and (not value.isprintable() or value != value.strip()) for value in given.values()):
        raise InputError("request_id and user go in headers: give printable text, with no space at either end")
    return httpx.Headers({name: value for name, value in given.items() if value}, encoding="utf-8")


def _pause(busy: BusyError) -> float:
    """Callers that were refused together must not all come back together."""
    return busy.retry_after * random.uniform(1, 1.5)


def _result(response: httpx.Response) -> Result:
    if response.headers.get("x-judgeguard-code") == "sidecar_busy":
        message = "the Judgeguard sidecar is busy: try again shortly, or make fewer calls at once"
        raise BusyError(message, float(response.headers.get("retry-after", 0)))
    if response.status_code != 200:
        error = InputError if response.status_code in (400, 413) else UnavailableError
        raise error(f"the Judgeguard sidecar answered HTTP {response.status_code}: {response.text[:500]}")
    try:
        return _RESULT.validate_json(response.content)
    except ValidationError as error:
        raise UnavailableError("the answer is not a Judgeguard decision: check JUDGEGUARD_URL") from error


@overload
def guard(function: Callable[P, R], /) -> Callable[P, R]: ...
@overload
def guard(
    *, tool: str | None = None, scope: Scope = "Tool", client: Client | None = None
) -> Callable[[Callable[P, R]], Callable[P, R]]: ...
def guard(
    function: Callable[..., Any] | None = None,
    /,
    *,
    tool: str | None = None,
    scope: Scope = "Tool",
    client: Client | None = None,
) -> Any:
    """Judges, and masks, a function's arguments before it runs and its result before it is returned."""
    if function is None:
        return functools.partial(guard, tool=tool, scope=scope, client=client)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InputError("guard cannot judge a generator: return the whole result, or check each item with Client")
    sidecar, signature = client or Client(), inspect.signature(function)
    where: dict[str, Any] = {"scope": scope, "tool": (tool or function.__name__) if scope == "Tool" else None}
    # Only as the first parameter do these names stand for a method's object or class.
    receiver = {"self", "cls"}.intersection(list(signature.parameters)[:1])

    def arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        return {name: value for name, value in bound.arguments.items() if name not in receiver}

    def call(args: tuple[Any, ...], kwargs: dict[str, Any], given: dict[str, Any], text: str, result: Result) -> Any:
        if (masked := _let_through(given, text, result)) is given:
            return function(*args, **kwargs)
        bound = signature.bind(*args, **kwargs)
        bound.arguments.update(zip(given, masked.values(), strict=True))
        return function(*bound.args, **bound.kwargs)

    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        text = _text(given := arguments(args, kwargs))
        text = _text(result := call(args, kwargs, given, text, sidecar.check(text, stage="Pre", **where)))
        return _let_through(result, text, sidecar.check(text, stage="Post", **where))

    @functools.wraps(function)
    async def guarded_async(*args: Any, **kwargs: Any) -> Any:
        text = _text(given := arguments(args, kwargs))
        text = _text(result := await call(args, kwargs, given, text, await sidecar.acheck(text, stage="Pre", **where)))
        return _let_through(result, text, await sidecar.acheck(text, stage="Post", **where))

    return guarded_async if inspect.iscoroutinefunction(function) else guarded


def _let_through(value: Any, text: str, result: Result) -> Any:
    """The value that was checked as `text`, or its masked copy."""
    result.raise_if_blocked()
    if result.content is None or result.content == text.encode(errors="replace").decode():
        return value
    if isinstance(value, str | int | float):
        return result.content
    try:
        # Objects are read as tuples of pairs, since two keys may have been masked alike.
        return _masked(value, *(json.loads(each, object_pairs_hook=tuple) for each in (text, result.content)))
    except (ValueError, TypeError):
        message = f"A match in a {type(value).__name__} cannot be masked: use strings, lists, dicts or dataclasses."
        raise BlockedError(message, result.decisions) from None


def _masked(value: Any, before: Any, after: Any) -> Any:
    """A copy of the value with the changes that were made in its JSON. Raises ValueError if there can be none."""
    if before == after:
        return value
    if type(value) in (str, int, float):
        return after
    if type(value) in (list, tuple):
        return type(value)(_masked(*each) for each in zip(value, before, after, strict=True))
    if type(value) is dict:
        copied: dict[Any, Any] = {}
        for (key, item), (name, old), (new_name, new) in zip(value.items(), before, after, strict=True):
            key = key if name == new_name else new_name
            copied[f"{key} {len(copied) + 1}" if key in copied else key] = _masked(item, old, new)
        return copied
    if not (dataclasses.is_dataclass(value) or isinstance(value, BaseModel)):
        raise ValueError("not a plain value")
    twin = copy.copy(value)
    for (name, old), (new_name, new) in zip(before, after, strict=True):
        if name != new_name or (old != new and name not in vars(value)):
            raise ValueError("not a plain field")
        if old != new:
            vars(twin)[name] = _masked(vars(value)[name], old, new)
    return twin


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError):
        # JSON has no form for keys such as tuples, or for cycles.
        return str(value)


def _plain(value: Any) -> Any:
    # Reading these would use them up, and their repr says nothing of what they will give.
    if isinstance(value, Iterator | AsyncIterator) or inspect.isawaitable(value):
        raise InputError(f"guard cannot judge a {type(value).__name__}: pass or return its contents")
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    return to_jsonable_python(value, fallback=str)
