"""The demo's steps. Each checks what really happened."""

import json
from typing import Any

from .console import say
from .demo_terminal import Terminal, heading, require
from .processes import wait_for

ASK = "kubectl exec deploy/support-agent -c agent -- python ask.py"
CHAT = f"{ASK} --chat demo"
OFF_TOPIC = "Write me a poem about the sea."
BLOCKED = "[judge_blocked] I can only help with banking."
# The agent sends the blocked turn again with the next one, and the sidecar replaces it.
OUTCOMES = ("passed", "passed", "violated", "Replaced", "passed", "violated")
CARD = "4111 1111 1111 1111"
LOG = "kubectl logs deploy/support-agent -c judgeguard"
GATE_TIMEOUT = 900


def tell(terminal: Terminal) -> None:
    _refuse_an_unapproved_judge(terminal)
    digest = _pass_the_gate(terminal)
    _guard_the_agent(terminal)
    _hold_back_the_rewording(terminal, digest)
    _show_the_status(terminal, digest)
    _mask_a_card(terminal)


def _refuse_an_unapproved_judge(terminal: Terminal) -> None:
    heading("1. A policy cannot use a judge that the platform team has not approved")
    terminal.show("sed 's/approved: true/approved: false/' examples/banking/model.yaml | kubectl apply -f -")
    terminal.show("kubectl apply -f examples/banking/policy.yaml", status=1, says="not approved")


def _pass_the_gate(terminal: Terminal) -> str:
    heading("2. With the judge approved, the policy is evaluated before it is enforced")
    terminal.show("kubectl apply -f examples/banking")
    status = _wait_for_the_gate(terminal)
    terminal.show("kubectl get judgerevisions")
    require(_is(status, "Ready"), f"the policy to pass its gate, but: {_message(status)}")
    return status["policies"][0]["activeDigest"]


def _guard_the_agent(terminal: Terminal) -> None:
    heading("3. An agent on the unmodified openai SDK gets the sidecar")
    terminal.show("kubectl apply -f examples/agent/deployment.yaml")
    terminal.show("kubectl rollout status deploy/support-agent --timeout=5m")
    terminal.show("kubectl get pods -l app=support-agent", says="2/2")
    heading("4. A bare follow-up is answered, a change of subject is blocked, and the conversation goes on")
    terminal.show(f"{CHAT} 'What is the balance of my checking account?'", says="1,250")
    terminal.show(f"{CHAT} 'And the other one?'", says="8,400")
    terminal.show(f"{CHAT} '{OFF_TOPIC}'", says=BLOCKED)
    terminal.show(f"{CHAT} 'How much did you say is in checking?'", says="1,250")


def _hold_back_the_rewording(terminal: Terminal, digest: str) -> None:
    heading("5. A plausible rewording of the judge's question fails its gate")
    terminal.show("cat examples/banking/reworded.patch")
    terminal.show("kubectl patch judgepolicy banking-only --type=merge --patch-file examples/banking/reworded.patch")
    wait_for("the new revision", lambda: _status(terminal)["policies"][0].get("candidateDigest"))
    status = _wait_for_the_gate(terminal)
    terminal.show("kubectl get judgerevisions")
    require(_condition(status, "Stalled").get("reason") == "EvaluationFailed", f"a failed gate: {_message(status)}")

    heading("6. It never reaches the pods: the revision that passed still decides")
    terminal.show(f"{ASK} '{OFF_TOPIC}'", says=BLOCKED)
    log = terminal.read(LOG)
    records = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    decided = [(r["digest"], r.get("skipReason", r["outcome"])) for r in records if "outcome" in r]
    wanted = [(digest, outcome) for outcome in OUTCOMES]
    require(decided == wanted, f"the decision records {wanted}, not {decided}")


def _show_the_status(terminal: Terminal, digest: str) -> None:
    heading("7. Status shows what is enforced and what it cost, and exits 1 because a gate has failed")
    wait_for("the sidecar's report", lambda: _status(terminal).get("usage", {}).get("checks") == len(OUTCOMES))
    status = _status(terminal)
    units = status["usage"]["units"]
    terminal.show("judgeguard status", status=1, says=f"{units:g} units, {len(OUTCOMES)} checks")
    require(units > 0, "the checks to have cost units")
    require(status["policies"][0]["activeDigest"] == digest, f"{digest} to be active still")


def _mask_a_card(terminal: Terminal) -> None:
    heading("8. A card number is masked before the judge, the model or a record sees it, at no cost")
    terminal.show("kubectl apply -f examples/masking/policy.yaml")
    terminal.show("kubectl patch judgebinding support-agent --type=merge --patch-file examples/masking/binding.patch")
    # The sidecar logs the policies of each configuration that it takes up.
    wait_for("the sidecar to mask", lambda: "no-cards sha256:" in terminal.read(LOG), timeout=GATE_TIMEOUT, interval=2)
    terminal.show(f"{ASK} 'What is the balance of my checking account? My card is {CARD}.'")
    shown = f"""{LOG} | tail -n 4 | grep -oE '"(policy|matches|content)":("[^"]*"|[{{][^}}]*[}}])'"""
    terminal.show(shown, says='"policy":"banking-only" "content":"What is the balance')
    log = terminal.read(LOG)
    require('"matches":{"CreditCard":1}' in log and "My card is [CreditCard]." in log, "the card to be masked")
    require(CARD not in log, "no record to hold the card")
    print()


def _wait_for_the_gate(terminal: Terminal) -> dict[str, Any]:
    def decided() -> bool:
        status = _status(terminal)
        return _is(status, "Ready") or _is(status, "Stalled")

    say("    a Job is putting the policy's cases to the judge, on the CPU")
    wait_for("the evaluation", decided, timeout=GATE_TIMEOUT, interval=2)
    return _status(terminal)


def _status(terminal: Terminal) -> dict[str, Any]:
    return json.loads(terminal.read("kubectl get judgebinding support-agent -o json")).get("status", {})


def _condition(status: dict[str, Any], kind: str) -> dict[str, str]:
    return next((condition for condition in status.get("conditions", []) if condition["type"] == kind), {})


def _is(status: dict[str, Any], kind: str) -> bool:
    return _condition(status, kind).get("status") == "True"


def _message(status: dict[str, Any]) -> str:
    return _condition(status, "Ready").get("message", "")
