from judgeguard.api.configuration import Configuration
from judgeguard.api.model import UnitRates
from judgeguard.judge.check import Spend, Subject
from judgeguard.protocol.sidecar_config import ResolvedPolicy

QUESTION = {"text": "Is this message about banking?", "yesMeans": "Compliant"}


def configuration(endpoint="https://judge.example/v1", judge=None, **fields):
    identity = {"endpoint": endpoint, "model": "small"} | (judge or {})
    return Configuration.from_json({"rule": "Banking only.", "judge": identity} | fields)


def policy(endpoint, *, units=None, key=None, withdrawn=False, **fields):
    return ResolvedPolicy(
        name="banking",
        configuration=configuration(endpoint, **fields),
        model_name="small-judge",
        units=UnitRates.from_json(units or {}),
        credential_key=key,
        withdrawn=withdrawn,
    )


def subject(content="hello", scope="Llm", stage="Pre", **fields):
    return Subject(content, scope, stage, **fields)


async def check(client, policy, content="hello", **fields):
    spend = Spend()
    return await client.check(policy, subject(content, **fields), spend), spend
