"""Runs a guide's commands as a reader would."""

import os
import re
import subprocess
import sys
from pathlib import Path

GUIDES = Path(__file__).parents[2] / "docs" / "guides"


def guide_blocks(page, language, **renamed):
    """The blocks of that language, in order. `renamed` puts a test's own namespace in place of the guide's."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (GUIDES / page).read_text(), re.MULTILINE | re.DOTALL)
    for old, new in renamed.items():
        blocks = [re.sub(rf"\b{old}\b", new, block) for block in blocks]
    return blocks


def run_block(block, server, folder, user=None):
    flag = f"--as={user}" if user else ""
    functions = "".join(f'{name}() {{ command {name} "$@" {flag}; }}\n' for name in ("kubectl", "judgeguard"))
    env = server.env | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), server.env["PATH"]])}
    command = ["bash", "-euo", "pipefail", "-c", functions + block]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
