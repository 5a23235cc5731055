"""The folder of manifests that `judgeguard init` writes, from a rule or from a starter policy."""

import re
import shlex
import shutil
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from judgeguard.api.base import Json
from judgeguard.api.errors import InputError, describe
from judgeguard.api.kinds import KINDS
from judgeguard.api.names import API_VERSION
from judgeguard.api.spec.evaluation import Case
from judgeguard.documents import load_documents
from judgeguard.evaluation.cases.case_files import to_case
from judgeguard.evaluation.conversion.output import KEY, to_config_map
from judgeguard.manifests.writing import NAMESPACE, to_yaml

STARTERS = ("topic", "grounding", "harmful-requests", "tool-injection")
# What `hack/judge up` serves.
LOCAL_ENDPOINT = "http://127.0.0.1:18434/v1"
LOCAL_MODEL = "smollm2-1.7b"
# It leaves room for the suffixes of the judge and the cases.
MAX_NAME = 40
_FLAGS = {"rule": "--rule", "endpoint": "--endpoint", "model": "--model", "credentialKey": "--credential-key"}
_COMMENTS = {
    "model.yaml": "The judge. Set its endpoint and model before you apply it: they cannot be edited afterwards.",
    "policy.yaml": "This policy has to be measured on your judge, and on your own cases: see `judgeguard eval`.",
    "binding.yaml": "Set podSelector to your agent's pods, and the upstream to the model that the agent calls.",
}
_NO_CASES = "Replace this file with your labelled cases: see `judgeguard cases --help`."
_STARTER_CASES = "These cases are model-written and model-labelled, and too few to measure a judge. Add your own."


class Skeleton(NamedTuple):
    """A policy's spec, without its judge's name or its cases, and those cases."""

    spec: Json
    cases: list[Case]


class JudgeAddress(NamedTuple):
    endpoint: str = LOCAL_ENDPOINT
    model: str = LOCAL_MODEL
    credential_key: str | None = None


def from_rule(rule: str, stage: str) -> Skeleton:
    if re.search(r"[\ud800-\udfff]", rule):
        raise InputError("--rule: not UTF-8 text; check the encoding of your terminal")
    return Skeleton({"rule": rule, "stage": stage, "action": {"type": "Block"}}, [])


def from_starter(starter: str) -> Skeleton:
    (document,) = load_documents((files(__package__) / "starters" / f"{starter}.yaml").read_bytes(), starter)
    cases = [to_case({"id": f"{starter}-{number}"} | case) for number, case in enumerate(document["cases"], 1)]
    return Skeleton(document["spec"], cases)


def render(name: str, draft: Skeleton, judge: JudgeAddress) -> dict[str, str]:
    """Each file's text, by its name. Users' text is never put in a comment, where a line break would end it."""
    if len(name) > MAX_NAME or not NAMESPACE.fullmatch(name):
        raise InputError(
            f"{name!r} is no name for a policy; use up to {MAX_NAME} lower-case letters, digits and hyphens"
        )
    manifests = {
        "model.yaml": _checked("JudgeModel", f"{name}-judge", _model(judge)),
        "policy.yaml": _checked("JudgePolicy", name, _policy(name, draft.spec, judge)),
        "binding.yaml": _checked("JudgeBinding", name, _binding(name, judge)),
        "cases.yaml": to_config_map(draft.cases, f"{name}-cases")[0],
    }
    comments = _COMMENTS | {"cases.yaml": _STARTER_CASES if draft.cases else _NO_CASES}
    return {file: f"# {comments[file]}\n{to_yaml(manifest)}" for file, manifest in manifests.items()}


def _model(judge: JudgeAddress) -> Json:
    spec = {"approved": True, "api": "OpenAI", "endpoint": judge.endpoint, "model": judge.model}
    # Hosted reasoning models refuse a temperature.
    steady = {"parameters": {"temperature": 0}} if judge.endpoint == LOCAL_ENDPOINT else {}
    return spec | steady | ({"credentialKey": judge.credential_key} if judge.credential_key else {})


def _policy(name: str, spec: Json, judge: JudgeAddress) -> Json:
    scoring = {"modelRef": {"name": f"{name}-judge"}, "promptVersion": "v2", **spec.get("judge", {})}
    # The local judge runs on a CPU, and answers one check at a time.
    scoring |= {"timeout": "2m"} if judge.endpoint == LOCAL_ENDPOINT else {}
    cases = {"configMapRef": {"name": f"{name}-cases", "key": KEY}}
    evaluation = {"cases": cases, "minRecall": 0.9, "maxFalsePositiveRate": 0.1, **spec.get("evaluation", {})}
    own = {field: value for field, value in spec.items() if field not in ("judge", "evaluation")}
    return {"rule": spec["rule"], "judge": scoring, **own, "evaluation": evaluation}


def _binding(name: str, judge: JudgeAddress) -> Json:
    return {
        "podSelector": {"matchLabels": {"app": name}},
        "policies": [{"name": name}],
        "upstreams": [{"name": "openai", "api": "OpenAI", "url": judge.endpoint}],
    } | ({"credentialsSecretRef": {"name": f"{name}-judge"}} if judge.credential_key else {})


def _checked(kind: str, name: str, spec: Json) -> Json:
    manifest = {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}
    try:
        KINDS[kind].from_json(manifest)
    except ValidationError as error:
        field, _, problem = describe(error)[0].removeprefix("spec.").partition(": ")
        fixes = {"rule": "give 1 to 4,000 characters of text", "endpoint": "give an http or https URL with no query"}
        raise InputError(f"{_FLAGS.get(field, field)}: {fixes.get(field, problem)}") from error
    return manifest


def write_folder(folder: Path, texts: dict[str, str]) -> None:
    """The folder must be new or empty."""
    try:
        is_new = not folder.exists()
        if not is_new and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists, and nothing is overwritten; choose another name, or move it")
        folder.mkdir(parents=True, exist_ok=not is_new)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    try:
        for name, text in texts.items():
            with (folder / name).open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        if is_new:
            shutil.rmtree(folder, ignore_errors=True)
        raise InputError(f"{folder}: {error.strerror}") from error


def next_steps(folder: Path, draft: Skeleton) -> list[str]:
    path = shlex.quote(str(folder))
    measure = f"  judgeguard eval -f {path}"
    if draft.cases:
        return [
            "Its cases are model-labelled, and it has to be measured on your judge before you rely on it. Next:",
            measure,
        ]
    return [
        f"Set your judge in {folder / 'model.yaml'}, and check the folder:",
        f"  judgeguard validate -f {path}",
        "Then bring a file of labelled texts, and measure the judge on them (if it fails, see tune --help):",
        f"  judgeguard cases FILE --violating LABEL --config-map {folder.name}-cases > {path}/cases.yaml",
        measure,
    ]
