"""The share of violations that a policy stops, which is less than its judge's recall if it samples or only logs."""

from judgeguard.api.spec.guardrail import Guardrail


def stops_fewer(policy: Guardrail) -> bool:
    return policy.sample_rate < 1 or policy.action.type == "Log"


def stopped_share(policy: Guardrail, recall: float | None) -> float | None:
    """For Escalate it is the most that a reviewer could stop."""
    if policy.action.type == "Log":
        return 0
    return None if recall is None else round(recall * policy.sample_rate, 12)


def stopping_note(policy: Guardrail, recall: float | None) -> str:
    """A sentence, or nothing where recall says it all."""
    return stopping_sentence(policy, recall) if stops_fewer(policy) else ""


def stopping_sentence(policy: Guardrail, recall: float | None) -> str:
    """Without a recall it gives what a faultless judge would reach."""
    share = f"at most {percent(policy.sample_rate)}" if recall is None else percent(recall * policy.sample_rate)
    sampled = f"sampleRate {policy.sample_rate:g}"
    if policy.action.type == "Log":
        note = f"Its action is Log, so it would stop 0% of violations, and record {share}"
        return f"{note} at {sampled}." if policy.sample_rate < 1 else f"{note}."
    verb = {"Escalate": "escalate", "Mask": "mask"}.get(policy.action.type, "stop")
    return f"At {sampled} it would {verb} {share} of violations."


def percent(share: float) -> str:
    return f"{share * 100:.3g}%" if share >= 1e-6 else f"{share * 100:.6f}".rstrip("0").rstrip(".") + "%"
