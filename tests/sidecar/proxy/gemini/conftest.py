import pytest

from judgeguard.api.spec.upstream import Upstream
from tests.support.scripted_gemini import KEY, TOKEN, ScriptedGemini
from tests.support.sidecar_rig import configuration


@pytest.fixture
async def rig(rig):
    """The usual one, with the upstreams `gemini` and `vertex`. The sidecar holds a key and a token for them."""

    def serve(*policies, options=None, **fields):
        spec = {"api": "Gemini", "url": rig.upstream.root}
        named = [spec | {"name": name, "credentialKey": name} | (options or {}) for name in ("gemini", "vertex")]
        config = configuration(list(policies), rig.upstream, **fields)
        rig.sidecar.apply(config.model_copy(update={"upstreams": list(map(Upstream.from_json, named))}).stamped())

    async with ScriptedGemini() as rig.upstream:
        rig.keys.update(gemini=KEY, vertex=TOKEN)
        rig.serve = serve
        rig.guard()
        yield rig
