"""Turns the judge guardrails of a UiPath agent.json into manifests, and says what is left behind."""

import json
import re
import unicodedata
from collections.abc import Collection
from typing import Any

from pydantic import Field, ValidationError

from judgeguard.api.base import Json, Model
from judgeguard.api.errors import InputError, describe
from judgeguard.api.model import JudgeModelSpec
from judgeguard.api.policy import JudgePolicySpec
from judgeguard.api.resource import MAX_NAME
from judgeguard.evaluation.formats.text import quoted
from judgeguard.manifests import writing
from judgeguard.manifests.reading import read_file

# The .invalid domain never resolves, so nothing is sent anywhere until these are replaced.
ENDPOINT = "https://replace-me.invalid/v1"
REVIEW_URL = "https://replace-me.invalid/review"
MAX_GUARDRAILS = 1000
MAX_EXAMPLES, MAX_TEXT, MAX_TOOL_NAME = 2, 1000, 64
_FIELDS = {
    *("$guardrailType", "validatorType", "id", "name", "description"),
    *("enabledForEvals", "selector", "validatorParameters", "action"),
}
_PARAMETERS = {"guardrailText", "model", "threshold", "positiveExamples", "negativeExamples"}


class _Parameter(Model):
    id: str
    value: Any = None


class _Selector(Model):
    scopes: list[str] | None = None
    match_names: list[str] | None = None


class _Guardrail(Model):
    id: str = ""
    name: str = ""
    description: str | None = None
    enabled_for_evals: bool = True
    selector: _Selector | None = None
    validator_parameters: list[_Parameter] = Field(default=[])
    action: Json | None = None


class _Parameters(Model):
    guardrail_text: str = Field(max_length=4000, pattern=r"\S")
    model: str = Field(max_length=256, pattern=r"\S")
    threshold: float = Field(default=2, ge=0, le=6, strict=True)
    positive_examples: list[str] = Field(default=[])
    negative_examples: list[str] = Field(default=[])


class Conversion:
    def __init__(self, guardrails: list[Any], namespace: str = "") -> None:
        self.policies: list[Json] = []
        self.notes: list[str] = []
        # Judge guardrails that are malformed, or past a limit.
        self.failures = 0
        self._models: dict[str, Json] = {}
        self._namespace = namespace
        for index, raw in enumerate(guardrails):
            name = raw.get("name") if isinstance(raw, dict) else None
            self._where = f"guardrails[{index}] {quoted(name)}" if name else f"guardrails[{index}]"
            try:
                self._add(raw)
            except (ValidationError, InputError) as error:
                self.failures += 1
                problems = describe(error) if isinstance(error, ValidationError) else [str(error)]
                self._note(f"not imported: {'; '.join(problems)}")

    @property
    def models(self) -> list[Json]:
        return list(self._models.values())

    def _note(self, text: str) -> None:
        self.notes.append(f"{self._where}: {text}")

    def _name_rest(self, what: str, found: Json, carried: Collection[str]) -> None:
        for key in (key for key, item in found.items() if key not in carried and item not in (None, "", [], {})):
            self._note(f"the {what} {quoted(key)} is not carried over: {quoted(found[key])[:200]}")

    def _add(self, raw: Any) -> None:
        if not isinstance(raw, dict):
            raise InputError("it is not an object")
        kind, validator = raw.get("$guardrailType"), raw.get("validatorType")
        if str(kind).lower() != "builtinvalidator" or str(validator).lower() != "llm_as_judge":
            types = " ".join(map(quoted, filter(None, [kind, validator]))) or "unset"
            self._note(f"not imported: its type is {types}, which is not a judge")
            return
        guardrail = _Guardrail.model_validate(raw)
        parameters = self._parameters(guardrail)
        self._name_rest("field", raw, _FIELDS)
        self._name_rest("selector field", raw.get("selector") or {}, ("scopes", "matchNames"))
        if places := self._places(guardrail.selector or _Selector()):
            self._add_policy(guardrail, parameters, places)

    def _parameters(self, guardrail: _Guardrail) -> _Parameters:
        given: Json = {}
        for parameter in (each for each in guardrail.validator_parameters if each.value is not None):
            if given.setdefault(parameter.id, parameter.value) != parameter.value:
                raise InputError(f"the parameter {quoted(parameter.id)} is set twice; keep one")
        self._name_rest("parameter", given, _PARAMETERS)
        return _Parameters.model_validate(given, by_name=False)

    def _add_policy(self, guardrail: _Guardrail, parameters: _Parameters, places: Json) -> None:
        taken = {model["metadata"]["name"] for model in self.models}
        known = self._models.get(parameters.model)
        model = known["metadata"]["name"] if known else _unique(parameters.model, "judge", taken)
        examples = {
            "compliant": self._examples("positiveExamples", parameters.positive_examples),
            "violating": self._examples("negativeExamples", parameters.negative_examples),
        }
        spec = JudgePolicySpec.from_json(
            {
                "rule": parameters.guardrail_text,
                "judge": {"modelRef": {"name": model}, "threshold": parameters.threshold, "examples": examples},
                "action": self._action(guardrail.action or {}),
                "enabledForEvals": guardrail.enabled_for_evals,
                **places,
            }
        )
        name = _unique(guardrail.name, "guardrail", {policy["metadata"]["name"] for policy in self.policies})
        title = f"UiPath guardrail {quoted(guardrail.name)} ({guardrail.id}). {guardrail.description or ''}".strip()
        metadata = writing.metadata(name, self._namespace, {"annotations": {"kubernetes.io/description": title}})
        self.policies.append(writing.manifest("JudgePolicy", metadata, spec) | {"spec": _spelled_out(spec)})
        judge = JudgeModelSpec(approved=False, endpoint=ENDPOINT, model=parameters.model)
        self._models[parameters.model] = writing.manifest("JudgeModel", {"name": model}, judge)

    def _examples(self, parameter: str, texts: list[str]) -> list[str]:
        kept: list[str] = []
        for index, text in enumerate(texts):
            if len(text) > MAX_TEXT or (text.strip() and len(kept) == MAX_EXAMPLES):
                limit = f"a policy takes {MAX_EXAMPLES} of each class, of up to {MAX_TEXT:,} characters"
                self._note(f"{parameter}[{index}] is not carried over, as {limit}: {quoted(text[:80])}")
            elif text.strip():
                kept.append(text)
        return kept

    def _places(self, selector: _Selector) -> Json | None:
        scopes = list(dict.fromkeys(map(str.capitalize, ["Tool"] if selector.scopes is None else selector.scopes)))
        names = {name: _tool_name(name) for name in selector.match_names or []}
        tools = list(dict.fromkeys(filter(None, names.values()))) if "Tool" in scopes else []
        for name, tool in names.items():
            if tool not in tools:
                self._note(f"the tool {quoted(name)} is not carried over: it needs the Tool scope and a name in ASCII")
            elif tool != name:
                self._note(f"the tool {quoted(name)} is matched as {tool}, the name that UiPath gives the model")
        if "Tool" in scopes and not tools:
            scopes.remove("Tool")
            self._note("the Tool scope is left out: with no matchNames it matches no tool there, but every tool here")
        if not scopes:
            self._note("not imported: it has no scope in which it would run")
            return None
        return {"scopes": scopes, "tools": tools}

    def _action(self, action: Json) -> Json:
        kind = str(action.get("$actionType")).lower()
        carried = {"block": ["reason"], "log": ["severityLevel"]}.get(kind, [])
        self._name_rest("action's", action, ["$actionType", *carried])
        if kind == "log":
            return {"type": "Log", "severity": str(action.get("severityLevel") or "Warning").capitalize()}
        if kind == "escalate":
            self._note("set action.review.url to a webhook that decides; until then its violations are blocked")
            return {"type": "Escalate", "review": {"url": REVIEW_URL}}
        if kind != "block":
            self._note(f"the action {quoted(action.get('$actionType'))} has no counterpart, so the policy blocks")
            return {}
        reason = str(action.get("reason") or "")
        if len(reason) > MAX_TEXT:
            self._note(f"the action's reason is cut to {MAX_TEXT:,} characters")
        return {"message": reason[:MAX_TEXT] or None}


def _spelled_out(spec: JudgePolicySpec) -> Json:
    """What UiPath set is written even where it is our default, so that the two files can be read side by side."""
    assert spec.judge is not None
    written = spec.model_dump(mode="json", exclude_defaults=True)
    return {
        "rule": spec.rule,
        "judge": {"modelRef": spec.judge.model_ref.to_json(), "threshold": spec.judge.threshold} | written["judge"],
        "stage": spec.stage,
        "scopes": spec.scopes,
        **({"tools": spec.tools} if spec.tools else {}),
        "action": {"type": spec.action.type} | written.get("action", {}),
        "enabledForEvals": spec.enabled_for_evals,
    }


def _tool_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "", "_".join(name.split()))[:MAX_TOOL_NAME]


def _unique(text: str, fallback: str, taken: set[str]) -> str:
    """A Kubernetes name for free text."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    stem = re.sub(r"[^a-z0-9]+", "-", plain).strip("-") or fallback
    name, number = stem[:MAX_NAME].rstrip("-"), 1
    while name in taken:
        number += 1
        name = f"{stem[: MAX_NAME - 6].rstrip('-')}-{number}"
    return name


def read_guardrails(file: str) -> list[Any]:
    try:
        agent = json.loads(read_file(file))
        # Half of a surrogate pair is valid JSON, but no manifest can hold it.
        json.dumps(agent, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InputError(f"{file}, line {error.lineno}: not valid JSON: {error.msg}") from error
    except UnicodeError as error:
        raise InputError(f"{file}: not readable text; save it as UTF-8") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file}: nested too deeply, or holds too long a number; is it an agent.json?") from error
    guardrails = agent.get("guardrails") if isinstance(agent, dict) else False
    if not isinstance(guardrails, list | None):
        raise InputError(f'{file}: not an agent.json, which is an object with a list: {{"guardrails": [...]}}')
    if len(guardrails or []) > MAX_GUARDRAILS:
        raise InputError(f"{file}: more than {MAX_GUARDRAILS:,} guardrails; split it")
    return guardrails or []
