"""A screened policy in a real sidecar."""

import openai
import pytest

from judgeguard.protocol.sidecar_config import Embedder
from tests.judge.builders import policy
from tests.support.scripted_embedder import HEAD, ScriptedEmbedder
from tests.support.sidecar_rig import eventually, user


def screened(rig, embedder):
    screen = HEAD | {"embedder": {"endpoint": embedder.url, "model": "mini"}}
    model = Embedder.model_validate({"name": "embedder", "units": {"perCall": 0.25}})
    return policy(rig.judge.url, stage="Pre", screen=screen).screened_by(model)


async def test_records_and_metrics_say_what_each_layer_did(rig):
    async with ScriptedEmbedder() as embedder, openai.AsyncOpenAI(base_url=f"{rig.url}/openai", api_key="k") as client:
        rig.serve(screened(rig, embedder))
        await client.chat.completions.create(model="m", messages=[user("My card")])
        for text in ("FORBIDDEN", "My FORBIDDEN card"):
            with pytest.raises(openai.BadRequestError, match="Blocked by the policy"):
                await client.chat.completions.create(model="m", messages=[user(text)])
    records = await rig.recorded(3)
    assert [(r["decidedBy"], r["calls"], float(r["units"]), r["screen"].get("handedOn")) for r in records] == [
        ("screen", 0, 0.25, None),
        ("screen", 0, 0.25, None),
        ("judge", 1, 1.25, "Unsure"),
    ]
    _, metrics = await rig.probe("/metrics")
    assert 'judgeguard_decided_total{layer="screen",policy="banking"} 2.0' in metrics
    assert 'judgeguard_units_total{policy="banking",scope="Llm",stage="Pre"} 1.75' in metrics
    assert 'judgeguard_judge_calls_total{policy="banking"} 1.0' in metrics


async def test_the_embedder_has_its_own_usage_and_its_own_problem(operator, rig):
    async with ScriptedEmbedder() as embedder:
        rig.serve(screened(rig, embedder), operator=operator.link)
        await rig.chat("Hello")
        embedder.status = 500
        assert (await rig.chat("My card")).status == 200
        await eventually(lambda: sum(row["checks"] for row in operator.rows) == 2 and operator.reports[-1]["problems"])
    units = {
        name: sum(float(row["units"]) for row in operator.rows if row["judge"] == name)
        for name in ("small-judge", "embedder")
    }
    assert units == {"small-judge": 2, "embedder": 0.25}
    assert "JudgeModel embedder gives no usable embeddings" in operator.reports[-1]["problems"][0]["message"]
