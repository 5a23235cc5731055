"""Tell the whole story on the local cluster, with a real judge, then remove all that it made. Needs Linux and root."""

import argparse
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from . import cluster_command, demo_story, host, images, judge, judge_command, node, paths
from .console import SetupError, run_command, say, step, uninterrupted
from .demo_terminal import Terminal
from .node_config import NODE_IP
from .processes import PidFile, locked, run

NAMESPACE = "judgeguard-demo"
LABELS = ("judgeguard.dev/injection=enabled", "pod-security.kubernetes.io/enforce=restricted")
OBJECTS = (f"namespace/{NAMESPACE}", "judgemodel/small-judge")
MODEL_SIZE = "1.7B"
EXAMPLE_IMAGE, DEMO_IMAGE = "localhost/support-agent:dev", "localhost/support-agent:demo"

Undo = Callable[[Callable[[], object]], object]
"""Registers what removes a thing. It is called before the thing is made, so that Ctrl-C finds no gap."""


def demo() -> None:
    host.require_linux_root()
    made = ExitStack()
    with locked(f"demo-{paths.state().name}"):
        try:
            demo_story.tell(_set_up(made.callback))
        finally:
            with uninterrupted(), step("Cleaning up"):
                made.close()


def _set_up(undo: Undo) -> Terminal:
    if node.is_up():
        say("Using this checkout's cluster as it is. Only what the demo adds will be removed.")
        _require_free_names()
        _serve_judge(undo)
        undo(partial(images.unload, DEMO_IMAGE))
        undo(partial(_kubectl, "delete", *OBJECTS, "--ignore-not-found", "--timeout=2m"))
    else:
        undo(node.remove)
        cluster_command.up(argparse.Namespace(install=True))
        _serve_judge(undo)
    images.load(images.build(paths.ROOT / "examples" / "agent" / "Dockerfile", DEMO_IMAGE), DEMO_IMAGE)
    _kubectl("create", "namespace", NAMESPACE)
    _kubectl("label", "namespace", NAMESPACE, *LABELS)
    folder = Path(tempfile.mkdtemp(prefix="judgeguard-demo-"))
    undo(partial(shutil.rmtree, folder))
    copy_examples(folder)
    return _terminal(folder)


def _kubectl(*arguments: str | Path) -> str:
    return run(*node.enter("--net"), "kubectl", *arguments, env=node.environment())


def _require_free_names() -> None:
    if taken := _kubectl("get", *OBJECTS, "--ignore-not-found", "--output=name").split():
        raise SetupError(
            f"the demo needs names that this cluster already uses. To free them:\n"
            f"  hack/cluster exec -- kubectl delete {' '.join(taken)}"
        )


def _serve_judge(undo: Undo) -> None:
    port = judge_command.DEFAULT_PORT
    folder = node.judges() / str(port)
    if not PidFile(folder / "judge.pid").running():
        undo(partial(judge.stop, folder))
    judge_command.up(argparse.Namespace(cluster=True, port=port, size=MODEL_SIZE, embedder=False))


def copy_examples(folder: Path) -> None:
    """The examples name the model at a loopback address, which in a pod is the pod itself."""
    shutil.copytree(paths.ROOT / "examples", folder / "examples")
    for file in folder.rglob("*.yaml"):
        file.write_text(file.read_text().replace(judge.LOOPBACK, NODE_IP).replace(EXAMPLE_IMAGE, DEMO_IMAGE))


def _terminal(folder: Path) -> Terminal:
    """A kubeconfig of its own makes the demo's namespace the default, and leaves the cluster's as it is."""
    environment = node.environment()
    kubeconfig = shutil.copy(environment["KUBECONFIG"], folder)
    _kubectl("--kubeconfig", kubeconfig, "config", "set-context", "--current", f"--namespace={NAMESPACE}")
    return Terminal(folder, node.enter("--net"), {**environment, "KUBECONFIG": kubeconfig})


def main() -> None:
    argparse.ArgumentParser(prog="hack/demo", description=__doc__).parse_args()
    run_command(demo)
