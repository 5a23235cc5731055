"""`judgeguard doctor` against what the operator, the kubelet and a sidecar really write."""

from tests.cluster.team import ask, workload
from tests.support.doctor import Answer
from tests.support.kubectl import eventually


def test_the_doctor_follows_a_workload_from_refused_to_guarded_to_without_its_judge(team):
    def doctor(*name):
        result = team.judgeguard("doctor", *name, "-o", "json")
        assert result.stdout, result.stderr
        return Answer(result.returncode, result.stdout)

    def well(*name):
        answer = doctor(*name)
        assert (answer.status, {each["result"] for each in answer.checks}) == (0, {"ok"}), answer.checks
        return answer.said("ok")

    clashing = workload(name="clashing")
    clashing["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 7480}]
    team.guard()
    team.apply(clashing, workload())
    assert "uses port 7480" in eventually(lambda: doctor("deploy/clashing").said("problem")["admission"])

    [pod] = team.agents()
    ask(pod, "Where is my card?")
    assert eventually(lambda: "to the sidecars of" in well("deploy/agent")["judges"])
    assert {"lease", "endpoints", "certificate", "admission", "injection", "sidecars"} <= set(eventually(well))

    with team.servers.without_judge():
        assert ask(pod, "What is my balance?") == "judge_unavailable"
        reported = eventually(lambda: doctor().said("problem")["judges"])
    assert f"From the sidecar of {team.name}/{pod['metadata']['name']}" in reported
