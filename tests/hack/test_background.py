"""The tests behave alike however they are started: a shell's `&`, for one, has its job ignore SIGINT."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
IGNORING_SIGINT = ["bash", "-c", 'trap "" INT; exec "$@"', "-"]


def test_hack_test_can_be_interrupted_and_reads_no_input(tmp_path):
    (tmp_path / "hack").mkdir()
    shutil.copy(ROOT / "hack/test", tmp_path / "hack")
    # The first thing that it runs.
    (tmp_path / "hack/tools").write_text("#!/bin/sh\ncat\nkill -INT $PPID\n")
    (tmp_path / "hack/tools").chmod(0o755)
    command = [*IGNORING_SIGINT, tmp_path / "hack/test", "lint"]
    result = subprocess.run(command, input="typed", capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (130, "", "")


def test_a_tests_child_gets_sigint_and_none_of_the_shells_settings():
    child = "echo [$OTEL_SDK_DISABLED$FORCE_COLOR] $no_proxy; kill -INT $$; echo ignored"
    script = f"import subprocess, tests.conftest; subprocess.run(['sh', '-c', {child!r}])"
    shell = {"OTEL_SDK_DISABLED": "true", "FORCE_COLOR": "1", "http_proxy": "http://127.0.0.1:1", "no_proxy": ".svc"}
    command = [*IGNORING_SIGINT, sys.executable, "-c", script]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | shell, capture_output=True, text=True)
    assert result.stdout == "[] .svc,127.0.0.1,localhost\n", result.stderr
