"""An API whose path names the model and says whether the reply streams."""

import re
from dataclasses import replace

import pytest

from judgeguard.wire.apis import APIS
from judgeguard.wire.formats import anthropic
from tests.support.sidecar_rig import MESSAGE, user


class Whole(anthropic.Messages):
    streamed = False

    def at(self, path):
        return Streamed() if path.query == "as=events" else self


class Streamed(anthropic.Messages):
    streamed = True


@pytest.fixture(autouse=True)
def api(monkeypatch):
    named_in_path = replace(
        anthropic.API,
        judged={r"POST /model/.+/whole": Whole(), r"POST /model/.+/events": Streamed()},
        path_models=re.compile(r"^/model/(.+)/[^/]+$").findall,
        error_status=lambda refusal: 422,
        error_headers=lambda refusal: {"x-kind": refusal.code},
    )
    monkeypatch.setitem(APIS, "Anthropic", named_in_path)


@pytest.mark.parametrize(("route", "streamed"), [("whole", False), ("events", True), ("whole?as=events", True)])
async def test_the_sidecars_own_reply_follows_the_path(rig, route, streamed):
    rig.guard(action={"message": MESSAGE, "respondWith": "Reply"})
    request = {"messages": [user("FORBIDDEN")], "stream": not streamed}
    answer = await rig.send(f"/anthropic/model/team%2FLarge/{route}", request)
    assert answer.body.startswith(b"event: " if streamed else b"{")
    assert b'"model":"team/Large"' in answer.body


async def test_the_model_in_the_path_must_be_allowed_and_the_api_words_the_refusal(rig):
    rig.serve(rig.policy(stage="Pre"), options={"allowedModels": ["small"]})
    assert (await rig.send("/anthropic/model/small/whole", {"messages": [user("hello")]})).status == 200
    answer = await rig.send("/anthropic/model/large/whole", {"messages": [user("hello")], "model": "small"})
    assert (answer.status, answer.headers["x-kind"]) == (422, "model_not_allowed")
    assert len(rig.upstream.calls) == 1
