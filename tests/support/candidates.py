"""What the gates are given: by default a new revision that has passed, with another one active."""

from judgeguard.api.approval import JudgeApproval
from judgeguard.controller.binding.gates import first_hold
from judgeguard.controller.binding.gates.candidate import Candidate
from judgeguard.protocol.sidecar_config import ResolvedPolicy
from tests.support import manifests, objects
from tests.support.objects import NOW, ago, run

OLD = objects.revision(rule="The old rule.", status={"changes": [{"user": "earlier", "time": ago(900)}]})
NEW = objects.with_status(objects.revision("author"), evaluation=run())
ACTIVE = {"name": "banking", "activeDigest": OLD.spec.digest, "activeSince": ago(600), "judge": "judge"}
ROLLBACK = {
    "pin": NEW.spec.digest,
    "state": ACTIVE | {"history": [{"digest": NEW.spec.digest, "since": ago(800), "until": ago(600)}]},
}


def policy(digest=NEW.spec.digest, ready="True", reason="EvaluationPassed", generation=1, **spec):
    condition = {"type": "Ready", "status": ready, "reason": reason, "message": "m", "lastTransitionTime": ago(5)}
    conditions = [condition | {"observedGeneration": generation}]
    return objects.policy({"observedGeneration": generation, "digest": digest, "conditions": conditions}, **spec)


def approval(user, digest=NEW.spec.digest):
    spec = {"policy": "banking", "digest": digest, "approver": user}
    return objects.stored(JudgeApproval, manifests.resource("JudgeApproval", "a", spec))


def candidate(rollout=None, pin=None, state=ACTIVE, shadows=(), **fields):
    status = {"policies": [state] if state else [], "shadows": list(shadows)}
    binding = objects.binding(status=status, rollout=rollout, policies=[{"name": "banking", "digest": pin}])
    defaults = {
        "namespace_labels": {},
        "policy": policy(),
        "digest": NEW.spec.digest,
        "revision": NEW,
        "resolved": ResolvedPolicy.of("banking", NEW.spec.configuration, objects.model()),
        "refusal": None,
        "active": OLD if state else None,
        "approvals": [],
        "source_bindings": [],
        "source_revisions": [],
    }
    return Candidate(binding=binding, entry=binding.spec.policies[0], now=NOW, **defaults | fields)


def held(**fields):
    """The reason for which the gates hold that candidate, or None."""
    hold = first_hold(candidate(**fields))
    return hold and hold.health.reason
