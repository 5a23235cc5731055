"""The oldest release whose sidecars must keep running, taken from this repository's history."""

import json
import os
import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from hack.devenv import ports
from tests.support.sidecar_process import mount, spawned

COMMIT = "1eff953"
SCHEMA = """
import json
from judgeguard.api.sidecar import SidecarConfig
print(json.dumps(SidecarConfig.model_json_schema()))
"""


@pytest.fixture(name="oldest_release", scope="session")
def oldest_release_fixture(tmp_path_factory):
    """A folder with that commit's files."""
    archive = subprocess.run(["git", "archive", COMMIT], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.fail(f"This test needs commit {COMMIT}. In a shallow clone, run: git fetch --unshallow", pytrace=False)
    folder = tmp_path_factory.mktemp("oldest")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def schema_of(release):
    """What its sidecar parses, without the keywords that constrain nothing."""
    environment = os.environ | {"PYTHONPATH": str(release / "operator")}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", SCHEMA], env=environment),
        object_hook=lambda node: {k: v for k, v in node.items() if k not in ("title", "description", "default")},
    )


@asynccontextmanager
async def sidecar_of(release, folder):
    """Its sidecar as a process; today's if `release` is None. `serve` mounts a file and returns the id it then logs."""
    folder.mkdir()
    command = "-m", "judgeguard.sidecar", "--health-host=127.0.0.1", f"--config-dir={folder}", f"--token-dir={folder}"
    path = {"PYTHONPATH": str(release / "operator")} if release else {}
    async with spawned(ports.reserve(2), *command, f"--credentials-dir={folder}", **path) as process:

        async def serve(text):
            mount(folder, text)
            while line := (await process.child.stderr.readline()).decode():
                if " INFO configuration " in line:
                    return line.split()[4].rstrip(":")
                assert not release or "InvalidConfiguration:" not in line or "No such file" in line, line
            raise AssertionError("the sidecar ended")

        process.serve = serve
        yield process
