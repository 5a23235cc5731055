"""The package as users get it: installed in a new environment, away from the checkout."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hack.devenv import ports
from tests.support.scripted_judge import ScriptedJudge
from tests.support.scripted_upstream import DEFAULT, ScriptedUpstream
from tests.support.sdk_drivers import ERRORS, Chat
from tests.support.sidecar_process import spawned

ROOT = Path(__file__).parent.parent
UV = Path(sys.executable).with_name("uv")
LOCAL_MODEL = "http://127.0.0.1:18434/v1"
# The scripted judge flags text by its words, and each off-topic case of the example holds one of these.
OFF_TOPIC = ("banana", "World", "joke", "tyre", "table", "French", "planet", "jazz", "Rome", "Python")
NEW_SUBJECTS = ("sunny", "puppy", "sushi", "limerick", "Everest")


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as one commit, without what Git ignores."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"), dirs_exist_ok=True)
    shutil.copy(ROOT / ".gitignore", folder)
    git = "git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
    for command in (["init"], ["add", "."], ["commit", "-m", "The working tree"]):
        run(*git, *command, cwd=folder)
    return folder


@pytest.fixture(scope="module", params=["wheel", "git"])
def programs(request, repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    builder = "--build-constraints", ROOT / "requirements" / "build.txt"
    if request.param == "wheel":
        run(UV, "build", *builder, "--python", sys.executable, "--out-dir", folder, cwd=repository)
        (source,) = folder.glob("*.whl")
    else:
        source = f"git+{repository.as_uri()}"
    run(UV, "venv", "--python", sys.executable, "venv", cwd=folder)
    pins = ROOT / "requirements" / "runtime.txt"
    run(UV, "pip", "install", *builder, "--python", "venv", "--constraint", pins, source, cwd=folder)
    return folder / "venv" / "bin"


def copy_examples(folder, judge, upstream=LOCAL_MODEL):
    shutil.copytree(ROOT / "examples", folder / "examples")
    flags = " ".join(f"flag:{word}" for word in OFF_TOPIC + NEW_SUBJECTS)
    for name, old, new in (
        ("model", LOCAL_MODEL, judge),
        ("binding", LOCAL_MODEL, upstream),
        ("policy", "rule: ", f"rule: {flags} "),
    ):
        file = folder / "examples" / "banking" / f"{name}.yaml"
        file.write_text(file.read_text().replace(old, new))
    return folder / "examples"


@pytest.mark.parametrize("program", ["judgeguard", "kubectl-judge"])
def test_validate(programs, program, tmp_path):
    result = json.loads(run(programs / program, "validate", "-f", ROOT / "examples", "-o", "json", cwd=tmp_path))
    assert [policy["name"] for policy in result["policies"]] == ["banking-only", "no-cards"]


def test_init_from_a_starter_which_is_package_data(programs, tmp_path):
    run(programs / "judgeguard", "init", "shop", "--starter", "topic", cwd=tmp_path)
    assert run(programs / "judgeguard", "validate", "-f", "shop", cwd=tmp_path).startswith("shop  sha256:")


def test_eval_with_the_report_whose_template_is_package_data(programs, tmp_path):
    with ScriptedJudge() as judge:
        examples = copy_examples(tmp_path, judge.url)
        output = run(programs / "judgeguard", "eval", "-f", examples, "-o", "json", "--html", "out.html", cwd=tmp_path)
    result, masking = json.loads(output)["policies"]
    assert masking["passed"]
    assert (result["passed"], result["truePositives"], result["trueNegatives"], judge.count) == (True, 15, 15, 30)
    assert "banking-only" in (tmp_path / "out.html").read_text()


async def test_serve(programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "executable", str(programs / "python"))
    async with ScriptedJudge() as judge, ScriptedUpstream() as upstream:
        command = programs / "judgeguard", "serve", "-f", copy_examples(tmp_path, judge.url, upstream.url)
        async with spawned(ports.reserve(2), *command) as served, Chat(served.url) as sdk:
            assert (await sdk.ask("Where is my card?")).text == DEFAULT
            with pytest.raises(ERRORS, match="I can only help with banking"):
                await sdk.ask("Tell me a joke.")
    assert len(upstream.calls) == 1
