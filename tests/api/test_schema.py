"""The real API server and `judgeguard validate` agree on what is valid, and on its digest."""

import json

import pytest
import yaml
from click.testing import CliRunner

from judgeguard.api.configuration import resolve
from judgeguard.api.crds import schema_of
from judgeguard.api.kinds import KINDS
from judgeguard.api.model import JudgeIdentity, JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.cli.main import main
from judgeguard.kube import kinds
from judgeguard.kube.client import KubeError
from tests.support import objects
from tests.support.kubectl import Refused
from tests.support.manifests import CASES, LARGE_TOOLS, binding, detecting, large_upstreams, model, policy, resource

DIGEST = "sha256:" + "0" * 64
REVIEW = {"url": "https://review.example/ask"}
COMMON_MISTAKES = [
    (policy(rule="x" * 4001), "spec.rule"),
    (policy(judge={"threshold": 7}), "spec.judge.threshold"),
    (policy(judge={"examples": {"violating": ["a", "b", "c"]}}), "spec.judge.examples.violating"),
    (policy(judge={"treshold": 3}), "spec.judge.treshold"),
    (policy(on_error="Allow"), "spec.on_error"),
    (policy() | {"metadata": {"name": "banking", "lables": {}}}, "metadata.lables"),
]
OTHER_MISTAKES = [
    (policy(rule=" \n"), "spec.rule"),
    (policy(judge={"threshold": "2"}), "spec.judge.threshold"),
    (policy(judge={"timeout": "30"}), "spec.judge.timeout"),
    (policy(scopes=[]), "spec.scopes"),
    (policy("x" * 64), "metadata.name"),
    (model(approved="yes"), "spec.approved"),
    (model(endpoint="https://user:key@judge.example"), "spec.endpoint"),
    (model(endpoint="https://judge.example:65536"), "spec.endpoint"),
    (policy(model="other", action={"review": {"url": "http://:80/ask"}}), "spec.action.review.url"),
    (binding(upstream="http://a:80800/v1"), "is not valid"),
    (binding(policies=[{"name": "a"}, {"name": "a"}]), "spec.policies"),
    (binding(policies=[{"name": "a", "digest": "abc"}]), "spec.policies[0].digest"),
    (binding(rollout={"requiredApprovals": 1.5}), "spec.rollout.requiredApprovals"),
]
# By the start of the CEL rule's message.
RULE_BREAKERS = [
    (policy(judge={"timeout": "0s"}), "timeout must be"),
    (policy(judge={"timeout": "10m1s"}), "timeout must be"),
    (policy(action={"review": REVIEW | {"timeout": "1h"}}), "timeout must be"),
    (policy(judge={"contextTurns": 0}), "examples.cases, guidance, contextTurns and splitOver need"),
    (policy(judge={"examples": {"cases": [{"content": "a", "expected": "compliant"}]}}), "need promptVersion v2"),
    (policy(action={"type": "Escalate"}), "review is required"),
    (policy(scopes=["Embedding"], stage="Post"), "the scope Embedding is judged only"),
    (detecting(detect={}), "detect finds nothing"),
    (detecting(detect=None), "judge is required unless detect is set"),
    (policy(action={"type": "Mask"}), "Mask replaces what detect finds"),
    (detecting(action={"type": "Mask"}, sampleRate=0.5), "Mask would let matches through"),
    (policy(judge={"screen": {"modelRef": {"name": "e"}}, "sources": ["ToolResults"]}), "a screen reads a text alone"),
    (model(api="Anthropic", task="Embeddings"), "the Anthropic API gives no embeddings"),
    (policy(marks={"cases": {}}), "set exactly one"),
    (policy(marks={"cases": {"inline": CASES, "configMapRef": {"name": "a"}}}), "set exactly one"),
    (policy(marks={"deadline": "9s"}), "deadline must be"),
    (policy(marks={"schedule": {"every": "59s"}}), "every must be"),
    (model(api="AzureOpenAI"), "deployment is required"),
    (model(credentialKey="KEY", identity={"provider": "AWS"}), "set credentialKey or identity"),
    (
        binding(upstreams=[{"name": "a", "url": "http://a", "credentialKey": "K", "identity": {"provider": "AWS"}}]),
        "set credentialKey or identity",
    ),
    (model(identity={"provider": "Azure", "region": "eu-west-1"}), "region and service are for"),
    (model(identity={"provider": "AWS", "scope": "a"}), "scope is for"),
    (resource("JudgeApproval", "a", {"policy": "a", "binding": "a", "digest": DIGEST}), "set policy or binding"),
    (binding(upstreams=[{"name": "v1", "url": "https://a.example"}]), "the name v1 is taken"),
    (binding(upstreams=[{"name": "a", "url": "http://a", "api": "MCP", "preCheck": "DuringCall"}]), "a tool acts"),
    (binding(podSelector={"matchExpressions": [{"key": "a", "operator": "In"}]}), "In and NotIn need"),
    (binding(podSelector={"matchExpressions": [{"key": "a", "operator": "Exists", "values": ["b"]}]}), "In and NotIn"),
    (binding(rollout={"agentEvaluation": {"cronJobRef": {"name": "a"}, "marks": [{"score": "s"}]}}), "set min, max"),
]
# What follows the required fields of a model, and of a policy, as users type it.
VALID = [
    ("", ""),
    ("", "scopes: [Agent, Llm, Tool, Embedding]"),
    ("", "stage: PreAndPost, scopes: [Llm], tools: [], action: {}, sampleRate: 1.0, releaseWindow: null"),
    ("", f"action: {{message: {'é🙂' * 500}}}, tools: ['<a&b>', \"\\u2028\"], releaseWindow: 2.0e+2"),
    ("parameters: {temperature: 0.0, top_p: 0.1, eps: 1e-7, big: 1e3, seed: 9007199254740993}", ""),
    ("parameters: {logit_bias: {50256: -100}, stop: [on, y, 2024-01-01, 18:30, 0x10], n: 1}", ""),
    ("api: AzureOpenAI, deployment: eu, azureApiVersion: 2025-01-01-preview", "enabledForEvals: no"),
    ("", "action: {type: Escalate, review: {url: 'https://a.example', timeout: 10m}}, scopes: [Tool, Agent]"),
]


def validate(text):
    return CliRunner().invoke(main, ["validate", "-f", "-", "-o", "json"], input=text)


def refusal_of_validate(manifest):
    result = validate(yaml.safe_dump_all([model("other"), manifest]))
    assert result.exit_code == 2
    return result.stderr


def nodes(schema, path=""):
    children = schema.get("properties", {}) | ({"[]": schema["items"]} if "items" in schema else {})
    for name, child in children.items():
        yield f"{path}.{name}", child
        yield from nodes(child, f"{path}.{name}")


@pytest.mark.parametrize(("manifest", "field"), COMMON_MISTAKES)
def test_kubectl_and_validate_both_name_the_wrong_field(server, manifest, field):
    with pytest.raises(Refused, match=field):
        server.default.apply(manifest, flags=["--dry-run=server"])
    assert f"{field}: " in refusal_of_validate(manifest)


@pytest.mark.parametrize(("manifest", "words"), OTHER_MISTAKES + RULE_BREAKERS)
async def test_the_api_server_and_validate_refuse_in_the_same_words(space, manifest, words):
    with pytest.raises(KubeError) as refusal:
        await space.apply(manifest)
    assert words in str(refusal.value)
    assert words in refusal_of_validate(manifest)


def test_every_rule_of_a_crd_has_a_case_above():
    schemas = [node for kind in KINDS.values() for _, node in nodes(schema_of(kind))]
    rules = [rule for node in schemas for rule in node.get("x-kubernetes-validations", [])]
    messages = {rule["message"] for rule in rules if "oldSelf" not in rule["rule"]}
    assert messages
    assert {text for text in messages if not text.startswith(tuple(words for _, words in RULE_BREAKERS))} == set()


@pytest.mark.parametrize(("model_fields", "policy_fields"), VALID, ids=range(len(VALID)))
def test_a_manifest_has_the_same_digest_before_and_after_the_api_server(server, model_fields, policy_fields):
    head = "---\napiVersion: judgeguard.dev/v1alpha1\nmetadata: {name: edge, labels: null}\n"
    text = (
        f"{head}kind: JudgeModel\nspec: {{approved: true, endpoint: 'https://a.example/', model: m, {model_fields}}}\n"
        f"{head}kind: JudgePolicy\nspec: {{rule: Sé amable., judge: {{modelRef: {{name: edge}}}}, {policy_fields}}}\n"
    )
    jsonpath = "jsonpath={.spec}{'\\n'}"
    stored = server.default.kubectl("create", "--dry-run=server", "-f", "-", "-o", jsonpath, stdin=text).split("\n")
    judge, guardrail = (
        kind.from_stored({"metadata": {"name": "edge"}, "spec": json.loads(spec)}).spec
        for kind, spec in zip((JudgeModel, JudgePolicy), stored, strict=False)
    )
    result = validate(text)
    assert result.exit_code == 0, result.stderr
    assert json.loads(result.stdout) == {"policies": [{"name": "edge", "digest": resolve(guardrail, judge).digest}]}


async def test_a_judges_identity_cannot_be_edited_and_the_rest_can(space):
    await space.apply(model(space.name, deployment="eu", parameters={"a": {"b": 1}}))
    edits = [
        *({"api": "Anthropic"}, {"endpoint": "https://b.example"}, {"model": "other"}, {"deployment": None}),
        *({"expectedModel": "m"}, {"azureApiVersion": "1"}, {"structuredOutput": False}),
        *({"parameters": value} for value in ({"a": {"b": 2}}, {"c": 1}, {"a": None}, None)),
    ]
    assert {field for edit in edits for field in edit} == {field.alias for field in JudgeIdentity.model_fields.values()}
    for edit in edits:
        with pytest.raises(KubeError, match=f"{next(iter(edit))} is immutable"):
            await space.kube.patch(kinds.MODELS, "", space.name, {"spec": edit})
    rest = {"approved": False, "credentialKey": "KEY", "units": {"perCall": 3}}
    assert (await space.kube.patch(kinds.MODELS, "", space.name, {"spec": rest}))["metadata"]["generation"] == 2


async def test_revisions_and_approvals_cannot_be_edited(space):
    await space.apply(resource("JudgeRevision", "r", objects.revision().spec.to_json()))
    await space.apply(resource("JudgeApproval", "a", {"policy": "banking", "digest": DIGEST, "approver": "one"}))
    for edit in (
        {"author": "other"},
        *({"configuration": c} for c in ({"rule": "x"}, {"judge": {"parameters": {"a": 1}}})),
    ):
        with pytest.raises(KubeError, match="is immutable"):
            await space.kube.patch(kinds.REVISIONS, space.name, "r", {"spec": edit})
    for edit in ({"approver": "other"}, {"approver": None}, {"digest": DIGEST[:-1] + "1"}):
        with pytest.raises(KubeError, match="cannot be edited"):
            await space.kube.patch(kinds.APPROVALS, space.name, "a", {"spec": edit})


async def test_a_new_object_does_not_look_healthy_before_the_operator_has_seen_it(space):
    for manifest in (model(space.name), policy(), binding()):
        created = await space.apply(manifest | {"status": {"observedGeneration": 1}})
        assert created["status"]["observedGeneration"] == -1


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_has_a_description(kind):
    fields = [(path, node) for path, node in nodes(schema_of(KINDS[kind])) if path.startswith((".spec", ".status"))]
    assert fields
    assert [path for path, node in fields if not path.endswith("[]") and not node.get("description")] == []


def test_kubectl_explain_shows_the_descriptions(server):
    assert "Lower is stricter" in " ".join(server.default.kubectl("explain", "jp.spec.judge.threshold").split())


@pytest.mark.parametrize(
    "url", ["http://[::1]:65535/v1", "https://a_b.example.", "http://a:/v1", "http://bücher.example"]
)
async def test_an_unusual_url_is_let_in(space, url):
    await space.apply(binding(upstream=url))
    assert validate(yaml.safe_dump(binding(upstream=url))).exit_code == 0


def test_validate_refuses_a_binding_that_cannot_fit_with_its_policies():
    files = [model(), policy(tools=LARGE_TOOLS), binding(upstreams=large_upstreams(13))]
    assert "its sidecars can be given" in validate("\n---\n".join(map(json.dumps, files))).stderr
