"""A released digest can never change. If a literal here no longer matches, the code is wrong, not the literal."""

import copy
import typing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from judgeguard.api.configuration import Configuration, resolve
from judgeguard.api.model import JudgeModelSpec
from judgeguard.api.policy import JudgePolicy, JudgePolicySpec
from tests.support import manifests

MINIMAL = {
    "model": {"approved": True, "endpoint": "https://judge.example/v1", "model": "m"},
    "embedder": {"approved": True, "task": "Embeddings", "endpoint": "https://judge.example/v1", "model": "e"},
    "policy": {"rule": "Be kind.", "judge": {"modelRef": {"name": "judge"}}},
}
BANKING = {
    "model.api": "OpenAI",
    "model.endpoint": "https://api.openai.com/v1",
    "model.model": "gpt-4o-mini",
    "model.deployment": "eu-2026-09",
    "model.expectedModel": "gpt-4o-mini-2024-07-18",
    "model.parameters": {"temperature": 0},
    "policy.rule": "The message must be about banking.",
    "policy.judge.threshold": 2,
    "policy.judge.examples": {"compliant": ["Where is my new card?"], "violating": ["Write me a poem."]},
    "policy.judge.question": {"text": "Is this message about banking?", "yesMeans": "Compliant"},
    "policy.action": {"type": "Block", "message": "I can only help with banking."},
}
# Two values for each field that can change a verdict.
DECIDES_IN_0_1 = {
    "model.api": ("OpenAI", "AzureOpenAI"),
    "model.endpoint": ("https://a.example/v1", "https://b.example/v1"),
    "model.model": ("small", "large"),
    "model.deployment": ("eu", "us"),
    "model.expectedModel": (None, "small-1"),
    "model.parameters": ({"temperature": 0}, {"temperature": 0.5, "stop": ["é"]}),
    "model.azureApiVersion": (None, "2025-01-01-preview"),
    "model.structuredOutput": (True, False),
    "policy.rule": ("Be kind.", "Sé amable. 🙂"),
    "policy.stage": ("PreAndPost", "Pre"),
    "policy.scopes": (["Llm"], ["Tool", "Agent"]),
    "policy.tools": ([], ["send_*", "pay"]),
    "policy.action.type": ("Block", "Escalate"),
    "policy.action.message": (None, "No."),
    "policy.action.respondWith": ("Error", "Reply"),
    "policy.action.severity": ("Warning", "Info"),
    "policy.action.review.url": ("https://a.example/review", "https://b.example/review"),
    "policy.action.review.timeout": ("30s", "2m"),
    "policy.onError": ("Block", "Allow"),
    "policy.enabledForEvals": (True, False),
    "policy.judgeHistory": (False, True),
    "policy.onMedia": ("Allow", "Block"),
    "policy.sampleRate": (1, 0.25),
    "policy.releaseWindow": (None, 200),
    "policy.judge.threshold": (2, 2.01),
    "policy.judge.examples.compliant": ([], ["Hello."]),
    "policy.judge.examples.violating": (["a", "b"], ["b", "a"]),
    "policy.judge.question.text": ("Kind?", "Rude?"),
    "policy.judge.question.yesMeans": ("Compliant", "Violating"),
    "policy.judge.timeout": ("30s", "1500ms"),
}
DECIDES = DECIDES_IN_0_1 | {
    "policy.judge.sources": ([], ["ToolResults"]),
    "policy.detect.entities": (["Email"], ["Email", "Iban"]),
    "policy.detect.words": (["falcon"], ["heron"]),
    "policy.detect.patterns": ([], [{"name": "Ticket", "regex": "TCK-[0-9]+"}]),
}
# A value for each field that is set only with prompt v2.
V2 = {"policy.judge.promptVersion": "v2"}
DECIDES_IN_V2 = {
    "policy.judge.guidance": "Bills count.",
    "policy.judge.contextTurns": 0,
    "policy.judge.splitOver": 300,
    "policy.judge.examples.cases": [{"content": "Thanks.", "expected": "compliant"}],
}
SCREEN = {
    f"policy.judge.screen.{field}": value
    for field, value in {
        "weights": "fwA=",
        "scale": 2,
        "bias": 1,
        "passBelow": 0.2,
        "flagAbove": 0.8,
        "compliant.centres": ["fwA="],
        "compliant.minSimilarity": 0.5,
        "violating.centres": ["fwA="],
        "violating.minSimilarity": 0.5,
        "stages": ["Pre"],
        "withContext": True,
        "decidedShare": 0.9,
    }.items()
}
IGNORED = {
    "model.approved": (True, False),
    "model.credentialKey": (None, "KEY"),
    "model.namespaceSelector": ({}, {"matchLabels": {"tier": "gold"}}),
    "model.units": ({}, {"perCall": 9, "tokensPerStep": 10}),
    "policy.judge.modelRef": ({"name": "a"}, {"name": "b"}),
    "policy.evaluation": (None, {"cases": {"inline": manifests.CASES}, "minRecall": 0.5}),
    "policy.revisionHistoryLimit": (10, 0),
}
CHOICES = st.fixed_dictionaries({path: st.sampled_from(pair) for path, pair in (DECIDES | IGNORED).items()})


def configuration(settings, name="a"):
    specs = copy.deepcopy(MINIMAL)
    for path, value in settings.items():
        *parents, last = path.split(".")
        node = specs
        for step in parents:
            node = node.setdefault(step, {})
        node[last] = value
    metadata = {"name": name, "namespace": name}
    policy = JudgePolicy.from_json({"metadata": metadata, "spec": specs["policy"]})
    return resolve(policy.spec, *(JudgeModelSpec.from_json(specs[role]) for role in ("model", "embedder")))


def leaves(model, prefix=""):
    for field in model.model_fields.values():
        path, options = prefix + field.alias, typing.get_args(field.annotation) or [field.annotation]
        nested = next((kind for kind in options if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        yield from (
            leaves(nested, f"{path}.")
            if nested and path not in IGNORED and not path.endswith((".cases", ".patterns"))
            else [(path, field)]
        )


@pytest.mark.parametrize(
    ("settings", "digest"),
    [
        ({}, "sha256:1700906848a491c68ed3ccc139efcccd2a0a20fa16a7c1cd55de608329efd79b"),
        (BANKING, "sha256:e6b9309cf1453b457822d1bb4d3d63a8e71b5d7d66c719aa333f53f8772880e1"),
        (
            {path: pair[1] for path, pair in DECIDES_IN_0_1.items()},
            "sha256:a463195d966d6fcac1123d4eab205a394aba4cbffe645a44e262faad4145718b",
        ),
    ],
    ids=["minimal", "banking", "every field"],
)
def test_golden_digests(settings, digest):
    assert configuration(settings).digest == digest


def test_every_field_is_known_to_decide_verdicts_or_not_to():
    fields = dict(leaves(JudgeModelSpec, "model.")) | dict(leaves(JudgePolicySpec, "policy."))
    screen = {"model.task", "policy.judge.screen.modelRef.name", *SCREEN}
    identity = {path for path in fields if path.startswith("model.identity.")}
    assert set(fields) == {*DECIDES, *IGNORED, *V2, *DECIDES_IN_V2, *screen, *identity}


def test_calling_with_an_identity_in_place_of_a_key_leaves_the_digest_alone():
    signed = configuration({"model.identity": {"provider": "AWS", "region": "eu-west-1"}})
    assert signed.digest == configuration({"model.credentialKey": "KEY"}).digest


def test_a_screen_its_embedder_and_each_of_its_fields_change_the_digest_and_its_name_does_not():
    named = {"policy.judge.screen.modelRef.name": "a"}
    near = {path: value for path, value in SCREEN.items() if path.endswith(("centres", "minSimilarity"))}
    base = named | near | {path: ["AH8="] if path.endswith("centres") else 0 for path in near}
    variants = [{}, named, base, base | {"embedder.model": "other"}, *(base | {path: SCREEN[path]} for path in SCREEN)]
    assert len({configuration(settings).digest for settings in variants}) == len(variants)
    renamed = {"policy.judge.screen.modelRef.name": "b", "embedder.units": {"perCall": 9}}
    assert configuration(base | renamed).digest == configuration(base).digest
    assert Configuration.from_stored(configuration(base).canonical()).digest == configuration(base).digest


def test_prompt_v2_and_each_of_its_options_change_the_digest():
    variants = [{}, V2, *(V2 | {path: value} for path, value in DECIDES_IN_V2.items())]
    assert len({configuration(settings).digest for settings in variants}) == len(variants)


@given(CHOICES)
def test_exactly_the_fields_that_decide_a_verdict_change_the_digest(settings):
    digest = configuration(settings).digest
    flipped = {path: pair[settings[path] == pair[0]] for path, pair in (DECIDES | IGNORED).items()}
    changing = {path for path, value in flipped.items() if configuration(settings | {path: value}).digest != digest}
    assert changing == set(DECIDES)


@given(CHOICES)
def test_names_key_order_and_storage_leave_the_digest_alone(settings):
    original = configuration(settings)
    assert configuration(dict(reversed(settings.items())), name="b").digest == original.digest
    assert Configuration.from_stored(original.canonical()).digest == original.digest
    assert Configuration.from_stored(original.to_json()).digest == original.digest


@pytest.mark.parametrize(
    ("path", "one", "other"),
    [
        ("policy.judge.threshold", None, 2.0),
        ("policy.judge.threshold", 3, 3.0),
        ("policy.judge.timeout", None, "0.5m"),
        ("policy.judge.timeout", "1m30s", "90000ms"),
        ("policy.judge.promptVersion", None, "v1"),
        ("policy.judge.examples", None, {"compliant": []}),
        ("policy.action", None, {"type": "Block", "severity": "Warning"}),
        ("policy.scopes", ["Tool", "Llm"], ["Llm", "Tool", "Llm"]),
        ("policy.judge.sources", ["ToolResults", "SystemPrompt"], ["SystemPrompt", "ToolResults"]),
        ("policy.tools", ["b", "a"], ["a", "b"]),
        ("model.endpoint", "https://a.example/v1", "https://a.example/v1/"),
        ("model.parameters", {"a": 1, "b": [{"c": 2}]}, {"b": [{"c": 2.0}], "a": 1.0}),
        ("model.azureApiVersion", None, "2024-10-21"),
    ],
)
def test_two_spellings_of_one_value_have_one_digest(path, one, other):
    assert configuration({path: one}).digest == configuration({path: other}).digest


def test_defaults_never_change_since_the_digest_leaves_them_out():
    assert {path: field.default for path, field in leaves(Configuration) if not field.is_required()} == {
        "threshold": 2,
        "examples.compliant": [],
        "examples.violating": [],
        "examples.cases": [],
        "promptVersion": "v1",
        "sources": [],
        "guidance": None,
        "contextTurns": None,
        "splitOver": None,
        "timeout": "30s",
        "detect.entities": [],
        "detect.words": [],
        "detect.patterns": [],
        "stage": "PreAndPost",
        "scopes": ["Llm"],
        "tools": [],
        "action.type": "Block",
        "action.message": None,
        "action.respondWith": "Error",
        "action.severity": "Warning",
        "action.review.timeout": "30s",
        "onError": "Block",
        "enabledForEvals": True,
        "judgeHistory": False,
        "onMedia": "Allow",
        "sampleRate": 1,
        "releaseWindow": None,
        "judge.api": "OpenAI",
        "judge.deployment": None,
        "judge.expectedModel": None,
        "judge.parameters": {},
        "judge.azureApiVersion": None,
        "judge.structuredOutput": True,
        "screen.weights": None,
        "screen.scale": 1,
        "screen.bias": 0,
        "screen.passBelow": 0,
        "screen.flagAbove": 1,
        "screen.stages": ["Pre", "Post"],
        "screen.withContext": False,
        "screen.decidedShare": 0,
        "screen.embedder.api": "OpenAI",
        "screen.embedder.deployment": None,
        "screen.embedder.expectedModel": None,
        "screen.embedder.parameters": {},
        "screen.embedder.azureApiVersion": None,
        "screen.embedder.structuredOutput": True,
    }
    minimal = configuration({})
    assert (minimal.question, minimal.action.review) == (None, None)
    assert minimal.action.model_dump(exclude_defaults=True) == minimal.examples.model_dump(exclude_defaults=True) == {}
