import socket

import pytest
import yaml
from click.testing import CliRunner

from hack.devenv import ports
from judgeguard.cli.main import main
from tests.support.scripted_judge import ScriptedJudge
from tests.support.scripted_upstream import DEFAULT, ScriptedUpstream
from tests.support.sdk_drivers import ERRORS, Chat
from tests.support.sidecar_process import spawned
from tests.support.sidecar_rig import read_records

CLI = ("-c", "from judgeguard.cli.main import main; main()")
NOWHERE = "http://127.0.0.1:9/v1"


def resource(kind, name, **spec):
    return {"apiVersion": "judgeguard.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


def binding(name="agent", url=NOWHERE, **entry):
    upstream = {"name": "openai", "url": url, "credentialKey": "SERVE_MODEL_KEY"}
    return resource("JudgeBinding", name, podSelector={}, policies=[{"name": "banking"} | entry], upstreams=[upstream])


def write(folder, *bindings, judge=NOWHERE):
    model = resource("JudgeModel", "small", approved=True, endpoint=judge, model="j", credentialKey="SERVE_JUDGE_KEY")
    policy = resource("JudgePolicy", "banking", rule="Only banking.", judge={"modelRef": {"name": "small"}})
    path = folder / "manifests.yaml"
    path.write_text(yaml.safe_dump_all([model, policy, *bindings]))
    return str(path)


async def test_it_guards_the_chosen_binding_with_keys_from_the_environment(tmp_path):
    async with ScriptedJudge() as judge, ScriptedUpstream() as upstream:
        path = write(tmp_path, binding("other"), binding(url=upstream.url), judge=judge.url)
        keys = {"SERVE_JUDGE_KEY": "judge-secret", "SERVE_MODEL_KEY": "model-secret"}
        command = *CLI, "serve", "-f", path, "--binding", "agent"
        async with spawned(ports.reserve(2), *command, **keys) as served, Chat(served.url) as sdk:
            assert (await sdk.ask("Where is my card?")).text == DEFAULT
            with pytest.raises(ERRORS, match="400 - Blocked by the policy banking"):
                await sdk.ask("FORBIDDEN")
            status, output, log = await served.stop()

    records = read_records(output)
    assert status == 0
    assert [record["outcome"] for record in records] == ["passed", "passed", "violated"]
    assert (judge.calls[0]["auth"], upstream.calls[0]["headers"]["authorization"]) == (
        "Bearer judge-secret",
        "Bearer model-secret",
    )
    assert f"export OPENAI_BASE_URL={served.url}/openai\n" in log
    assert f"export OPENAI_API_BASE={served.url}/openai\n" in log
    assert "export no_proxy=" in log
    assert records[0]["digest"] in log
    assert "secret" not in output + log


async def test_with_no_binding_it_offers_every_policy_on_the_check_route(tmp_path):
    async with ScriptedJudge() as judge:
        command = *CLI, "serve", "-f", write(tmp_path, judge=judge.url)
        async with spawned(ports.reserve(2), *command, SERVE_JUDGE_KEY="key") as served:
            answer = await served.send("/v1/check", {"scope": "Llm", "stage": "Pre", "content": "FORBIDDEN"})
            assert (answer.status, answer.json["allowed"]) == (200, False)
            assert (await served.chat("hello")).refusal == (404, "unknown_upstream")


@pytest.mark.parametrize(
    ("bindings", "flags", "variables", "message"),
    [
        ([binding()], [], {"SERVE_MODEL_KEY": None}, "SERVE_MODEL_KEY is not set"),
        ([], [], {"SERVE_JUDGE_KEY": ""}, "JudgeModel small needs it"),
        ([binding(), binding("other")], [], {}, "choose with --binding from agent, other"),
        ([binding()], ["--binding", "absent"], {}, "no JudgeBinding absent"),
        ([binding() | {"spec": binding()["spec"] | {"policies": [{"name": "tone"}]}}], [], {}, "JudgePolicy tone"),
        ([binding(digest="sha256:" + "0" * 64)], [], {}, "is pinned to"),
        ([binding(url="http://127.0.0.1:99999")], [], {}, "the url of the upstream openai"),
    ],
)
def test_bad_input_is_named(tmp_path, bindings, flags, variables, message):
    environment = {"SERVE_JUDGE_KEY": "a", "SERVE_MODEL_KEY": "b"} | variables
    arguments = ["serve", "-f", write(tmp_path, *bindings), "--port", str(ports.reserve(2)), *flags]
    result = CliRunner().invoke(main, arguments, env=environment)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("offset", [0, 1])
def test_a_port_in_use_is_named(tmp_path, offset):
    port = ports.reserve(2)
    with socket.create_server(("127.0.0.1", port + offset)):
        arguments = ["serve", "-f", write(tmp_path), "--port", str(port)]
        result = CliRunner().invoke(main, arguments, env={"SERVE_JUDGE_KEY": "a"})
    assert result.exit_code == 2
    assert f"cannot listen on port {port + offset}" in result.stderr


async def test_the_bindings_budget_applies_to_the_process(tmp_path):
    async with ScriptedJudge() as judge, ScriptedUpstream() as upstream:
        capped = binding(url=upstream.url)
        capped["spec"]["budget"] = {"units": 2, "period": "Monthly"}
        command = *CLI, "serve", "-f", write(tmp_path, capped, judge=judge.url)
        async with spawned(ports.reserve(2), *command, SERVE_JUDGE_KEY="a", SERVE_MODEL_KEY="b") as served:
            assert [(await served.chat(text)).status for text in ("one", "two")] == [200, 429]
