import pytest

from judgeguard.api.spec.upstream import Upstream
from tests.support.scripted_bedrock import KEY, ScriptedBedrock
from tests.support.sidecar_rig import configuration


@pytest.fixture
async def rig(rig):
    """The usual one, with Bedrock as its only upstream. The sidecar holds the key."""

    def serve(*policies, options=None, **fields):
        spec = {"name": "bedrock", "api": "Bedrock", "url": rig.upstream.root, "credentialKey": "KEY"} | (options or {})
        config = configuration(list(policies), rig.upstream, **fields)
        rig.sidecar.apply(config.model_copy(update={"upstreams": [Upstream.from_json(spec)]}).stamped())

    async with ScriptedBedrock() as rig.upstream:
        rig.keys["KEY"], rig.serve = KEY, serve
        rig.guard()
        yield rig
