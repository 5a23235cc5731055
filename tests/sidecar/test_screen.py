"""A screened policy in a real sidecar."""

import openai
import pytest

from judgeguard.protocol.sidecar_config import Embedder
from tests.judge.builders import policy
from tests.support.scripted_embedder import HEAD, ScriptedEmbedder
from tests.support.sidecar_rig import user


async def test_records_metrics_and_usage_say_what_each_layer_did(rig):
    async with ScriptedEmbedder() as embedder, openai.AsyncOpenAI(base_url=f"{rig.url}/openai", api_key="k") as client:
        screen = HEAD | {"embedder": {"endpoint": embedder.url, "model": "mini"}}
        model = Embedder.model_validate({"name": "embedder", "units": {"perCall": 0.25}})
        rig.serve(policy(rig.judge.url, stage="Pre", screen=screen).screened_by(model))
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
    assert rig.judge.count == 1
