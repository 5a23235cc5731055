import json

import pytest

from judgeguard.api import names
from tests.support.manifests import LARGE_TOOLS, binding, detecting, large_upstreams, model, policy
from tests.support.scripted_embedder import screened

QUESTION = {"question": {"text": "Banking?", "yesMeans": "Compliant"}}


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (None, "does not exist"),
        ({"approved": False}, "is not approved"),
        ({"namespaceSelector": {"matchLabels": {"tier": "gold"}}}, "is not allowed in this namespace"),
    ],
)
async def test_a_judge_that_may_not_be_used_is_denied_with_those_that_may(space, webhooks, spec, words):
    bad, good = f"bad-{space.name}", f"0-good-{space.name}"
    await space.apply(model(good, namespaceSelector={"matchLabels": {"kubernetes.io/metadata.name": space.name}}))
    if spec:
        await space.apply(model(bad, **spec))
    cause, _, usable = (await webhooks.denial("validate", policy(model=bad))).partition(". Use one of: ")
    assert cause == f"spec.judge.modelRef.name: JudgeModel {bad} {words}"
    assert good in usable
    assert bad not in usable
    assert await webhooks.denial("validate", policy(model=good), policy(model=bad)) == ""
    assert words in await webhooks.denial("validate", policy(model=bad), policy(model=good))


async def test_a_policy_whose_judge_was_withdrawn_can_still_be_edited(webhooks):
    response = await webhooks.review("validate", policy(model="gone", rule="Edited."), policy(model="gone"))
    assert response["allowed"]
    assert "does not exist" in response["warnings"][0]


async def test_a_question_needs_a_judge_with_logprobs(space, webhooks):
    await space.apply(model(space.name, api="Anthropic"))
    assert "needs logprobs" in await webhooks.denial("validate", policy(model=space.name, judge=QUESTION))


async def test_a_binding_is_let_in_before_its_policy_with_warnings_of_what_will_surprise(space, webhooks):
    lax = binding(rollout={"requireEvaluation": False})
    assert (await webhooks.review("validate", lax))["warnings"] == []
    labels = {names.INJECTION_LABEL: None, names.REQUIRE_EVALUATION_LABEL: "true", names.MIN_APPROVALS_LABEL: "1"}
    await space.label(labels)
    warnings = (await webhooks.review("validate", lax))["warnings"]
    assert all(label in warning for label, warning in zip(labels, warnings, strict=True))


async def test_a_binding_cannot_promote_from_itself(space, webhooks):
    circular = binding(rollout={"promotedFrom": {"namespace": space.name}})
    assert "is the binding's own" in await webhooks.denial("validate", circular)


@pytest.mark.parametrize("url", ["http://a:80800", "http://[zzz]/v1", "https://a\\b", "http://a\u2100b"])
async def test_a_url_that_sidecars_cannot_parse_is_denied_unless_it_is_stored_already(space, webhooks, url):
    await space.apply(model(space.name))
    edits = [
        (binding(upstream=url), {"traffic": "Evaluation"}),
        (model(endpoint=url), {"approved": False}),
        (policy(model=space.name, action={"type": "Escalate", "review": {"url": url}}), {"rule": "Edited."}),
    ]
    for stored, edit in edits:
        assert "correct its host or port" in await webhooks.denial("validate", stored)
        response = await webhooks.review("validate", stored | {"spec": stored["spec"] | edit}, stored)
        assert response["allowed"] and "correct its host or port" in response["warnings"][0]


async def test_parameters_too_deep_for_a_sidecar_to_parse_are_denied(webhooks):
    deep = model(parameters=json.loads('{"a":' * 200 + "1" + "}" * 200))
    assert "nest at most" in await webhooks.denial("validate", deep)


async def test_a_binding_that_cannot_fit_with_its_policies_is_denied_but_may_shrink(space, webhooks):
    large, larger = (binding(upstreams=large_upstreams(count)) for count in (13, 14))
    assert await webhooks.denial("validate", larger) == ""
    await space.apply(model(space.name))
    await space.apply(policy(model=space.name, tools=LARGE_TOOLS))
    assert "its sidecars can be given 1,000,000" in await webhooks.denial("validate", larger, large)
    assert await webhooks.denial("validate", large, larger) == ""


async def test_detectors_need_no_judge_and_a_bad_pattern_is_denied_with_its_cause(webhooks):
    assert await webhooks.denial("validate", detecting()) == ""
    bad = detecting(detect={"patterns": [{"name": "Ticket", "regex": "(?=a)"}]})
    assert "patterns[0].regex (Ticket) is not valid (invalid perl operator" in await webhooks.denial("validate", bad)
    assert "does not exist" in await webhooks.denial("validate", policy(model="gone"), detecting())


async def test_a_screen_needs_an_embedder_unless_it_had_the_same_one(space, webhooks):
    await space.apply(model(space.name))
    plain, wrong = policy(model=space.name), screened(policy(model=space.name), space.name)
    assert "has task: Verdicts, not Embeddings" in await webhooks.denial("validate", wrong, plain)
    gone, edited = (screened(policy(model=space.name), "gone", bias=bias) for bias in (0, 1))
    assert "screen.modelRef.name: JudgeModel gone does not exist" in await webhooks.denial("validate", gone, plain)
    assert await webhooks.denial("validate", edited, gone) == ""
