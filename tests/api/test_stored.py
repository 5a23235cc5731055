"""What any release has stored or sent, with every field set, still opens whole. Add folders; never edit one."""

import json
from pathlib import Path

import pytest

from judgeguard.api.kinds import KINDS
from judgeguard.api.revision import JudgeRevision
from judgeguard.api.spec.evaluation import Case
from judgeguard.evaluation.cases.case_files import cases_hash, unpack_cases
from judgeguard.protocol.job_input import JobInput
from judgeguard.protocol.reports import Receipt, Report
from judgeguard.protocol.results import unpack_results
from judgeguard.protocol.sidecar_config import SidecarConfig
from tests.support import control_plane

STORED = Path(__file__).parent / "stored"
MESSAGES = {model.__name__: model for model in (SidecarConfig, JobInput, Report, Receipt)}


@pytest.fixture(params=sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


def read(release, name):
    return json.loads((release / f"{name}.json").read_bytes())


def values(node, path=""):
    if not isinstance(node, dict | list):
        return {(path, node)}
    children = node.items() if isinstance(node, dict) else enumerate(node)
    return {value for key, child in children for value in values(child, f"{path}.{key}")}


@pytest.mark.parametrize("name", MESSAGES)
def test_what_passes_between_pods_and_the_operator_opens_whole(release, name):
    stored = read(release, name)
    assert values(stored) - values(MESSAGES[name].model_validate_json(json.dumps(stored)).to_json()) == set()


@pytest.mark.parametrize("name", [name for name in KINDS if any(STORED.glob(f"*/{name}.json"))])
async def test_each_kind_passes_through_the_api_server_and_its_model_whole(release, space, name):
    stored, kind = read(release, name), control_plane.KINDS[name]
    stored["metadata"]["name"] = space.name
    kept = await space.apply(stored)
    if "status" in stored:
        namespace = kept["metadata"].get("namespace", "")
        kept = await space.kube.patch(kind, namespace, f"{space.name}/status", {"status": stored["status"]})
    assert values(stored) - values(KINDS[name].from_stored(kept).to_json()) == set()


def test_a_revision_still_has_its_digest(release):
    spec = JudgeRevision.from_stored(read(release, "JudgeRevision")).spec
    assert spec.configuration.digest == spec.digest


def test_packed_results_and_cases_open_whole(release):
    (result,) = unpack_results((release / "results.json.gz").read_bytes())
    (case,) = unpack_cases((release / "cases.jsonl.gz").read_bytes())
    assert values(read(release, "CaseResult")) <= values(result.to_json())
    assert values(read(release, "Case")) <= values(case.to_json())


def test_cases_keep_their_hash_so_that_an_upgrade_runs_no_evaluation_again():
    case = Case.from_json(read(STORED / "0.1.0", "Case"))
    assert cases_hash([case]) == "sha256:dfc892b284f5d2d9072d2c2c7b78829fa69122a756746edcec566b40d228df0a"
