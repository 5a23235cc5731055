"""Base classes and field types shared by every model."""

import hashlib
import json
import re
from datetime import datetime
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from yarl import URL

Json = dict[str, Any]

Name = Annotated[str, Field(min_length=1, max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
DataKey = Annotated[str, Field(min_length=1, max_length=253, pattern=r"^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$")]
Digest = Annotated[str, Field(max_length=71, pattern=r"^sha256:[0-9a-f]{64}$")]
Duration = Annotated[str, Field(max_length=32, pattern=r"^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$")]
Fraction = Annotated[float, Field(ge=0, le=1)]
_PORT = "0*([0-9]{0,4}|[1-5][0-9]{4}|6[0-4][0-9]{3}|65[0-4][0-9]{2}|655[0-2][0-9]|6553[0-5])"
_HOST_AND_PORT = {
    # A URL that is stored already may stay, so that its object can still be edited.
    "rule": f"self.matches(r'^https?://(\\[[^/]+\\]|[^/:\\[]+)(:{_PORT})?(/|$)') || oldSelf.orValue('') == self",
    "optionalOldSelf": True,
    "message": "is not valid: give a host, and a port of at most 65535",
}
# No user name, query or fragment: keys hide there, and URLs are shown in status and in decision records.
BaseUrl = Annotated[
    str,
    Field(
        max_length=2048,
        pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$",
        json_schema_extra={"x-kubernetes-validations": [_HOST_AND_PORT]},
    ),
]


def _real_time(text: str) -> str:
    try:
        datetime.fromisoformat(text)
    except ValueError as error:
        raise ValueError(f"is not a time ({error}): write one such as 2027-01-05T03:40:00Z") from error
    return text


# The first and last years are left out, since another time zone can take them past what a datetime holds.
_RFC_3339 = r"^[2-8][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]{1,9})?(Z|[-+][0-9]{2}:[0-9]{2})$"
Time = Annotated[
    str, Field(max_length=40, pattern=_RFC_3339, json_schema_extra={"format": "date-time"}), AfterValidator(_real_time)
]

_SECONDS = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0}


def seconds(duration: str) -> float:
    parts = re.findall(r"([0-9.]+)(ms|s|m|h)", duration)
    return round(sum(float(amount) * _SECONDS[unit] for amount, unit in parts), 6)


def url_problems(field: str, url: str) -> list[str]:
    """Asks the library that sidecars call it with."""
    try:
        URL(url)
    except ValueError as error:
        return [f"{field} is not valid ({error}): correct its host or port."]
    return []


def content_hash(value: Any) -> str:
    """SHA-256 of a JSON value, whatever its key order and however its numbers are spelled."""
    text = json.dumps(_plain_numbers(value), sort_keys=True, separators=(",", ":"))
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def _plain_numbers(value: Any) -> Any:
    # The API server stores 2.0 as 2, so the two must hash alike.
    if isinstance(value, dict):
        return {key: _plain_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain_numbers(item) for item in value]
    return _whole(value)


def _whole(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def rule(expression: str, message: str, field_path: str | None = None) -> Json:
    """A CEL rule for the CRD. A validator beside it must say the same, for `judgeguard validate`."""
    return {"rule": expression, "message": message} | ({"fieldPath": field_path} if field_path else {})


class Model(BaseModel):
    """Written by Judgeguard. Unknown fields are passed over, so that versions can be mixed during an upgrade."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        frozen=True,
        defer_build=True,
        allow_inf_nan=False,
        protected_namespaces=(),
    )

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_none=True)


class Spec(Model):
    """Written by users, and as strict as the API server."""

    model_config = ConfigDict(extra="forbid", strict=True)
    cel_rules: ClassVar[list[Json]] = []

    @model_validator(mode="before")
    @classmethod
    def _as_stored(cls, data: Any) -> Any:
        """The API server takes null for unset, and 200.0 for an integer."""
        if not isinstance(data, dict):
            return data
        return {key: _whole(value) for key, value in data.items() if value is not None}

    @classmethod
    def from_json(cls, data: Any) -> Self:
        return cls.model_validate(data, by_alias=True, by_name=False)

    @classmethod
    def from_stored(cls, data: Any) -> Self:
        """For what the API server has checked. During an upgrade its schema may know fields that we do not."""
        return cls.model_validate(data, extra="ignore")

    def problems(self) -> list[str]:
        """What is refused in a new object, but must not keep a stored one from opening. Each names its fix."""
        return []


class Reference(Spec):
    name: Name = Field(description="The object's name.")
