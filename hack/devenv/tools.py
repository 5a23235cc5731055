"""The virtual environment, and the programs that come from conda-forge."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from . import paths
from .console import step
from .processes import locked, run

REQUIREMENTS = [paths.ROOT / "requirements" / f"{name}.txt" for name in ("runtime", "test", "tools")]


@dataclass(frozen=True)
class Bundle:
    """One conda environment. Only the programs named here reach PATH, so it shadows nothing of the host's."""

    name: str
    specs: tuple[str, ...]
    programs: tuple[str, ...]
    suffix: str = ""

    @property
    def prefix(self) -> Path:
        return paths.cache() / "conda" / f"{self.name}-{paths.fingerprint(*self.specs, *self.programs)}"

    @property
    def bin(self) -> Path:
        return self.prefix / "exported"

    def install(self) -> None:
        with locked(self.name):
            if not self.bin.exists():
                venv()
                with step(f"Installing {self.name} from conda-forge"):
                    shutil.rmtree(self.prefix, ignore_errors=True)
                    script = paths.HERE / "scripts" / "conda_install.py"
                    run(paths.PYTHON, script, self.prefix, paths.cache() / "conda" / "downloads", *self.specs)
                    self._export()

    def _export(self) -> None:
        # The folder appears last and all at once, so it also marks the install as complete.
        staging = self.bin.with_suffix(".partial")
        staging.mkdir()
        for program in self.programs:
            (staging / f"{program}{self.suffix}").symlink_to((self.prefix / "bin" / program).resolve(strict=True))
        staging.rename(self.bin)


KUBERNETES = Bundle(
    "kubernetes",
    ("kubernetes-server=1.34.3", "kubernetes-node=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4", "coredns=1.8"),
    (
        *("kubectl", "etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"),
        *("kubelet", "kube-proxy", "coredns"),
    ),
)
HELM = Bundle("helm", ("kubernetes-helm=3.19",), ("helm",))
HELM4 = Bundle("helm4", ("kubernetes-helm=4.2",), ("helm",), suffix="4")
PROMETHEUS = Bundle("prometheus", ("prometheus=2.34",), ("prometheus",))
LUA = Bundle("lua", ("lua=5.5",), ("lua",))
OLLAMA = Bundle("ollama", ("ollama ==0.24.0 cpu*",), ("ollama",))
NODE = Bundle("node", ("nodejs=24",), ("node", "npm"))
ON_PATH = (KUBERNETES, HELM, HELM4, PROMETHEUS, LUA)


def venv() -> None:
    """Bring .venv up to the pins. Nothing is removed, so packages that a developer added stay."""
    stamp = paths.VENV / "judgeguard.stamp"
    wanted = paths.fingerprint(*(file.read_text() for file in [*REQUIREMENTS, paths.ROOT / "pyproject.toml"]))
    with locked(f"venv-{paths.fingerprint(str(paths.ROOT))}"):
        if stamp.exists() and stamp.read_text() == wanted:
            return
        with step("Installing Python packages into .venv"):
            files = [f"--requirement={file}" for file in REQUIREMENTS]
            run(_uv(), "pip", "install", "--python", paths.PYTHON, *files, "--editable", paths.ROOT)
        stamp.write_text(wanted)


def _uv() -> Path:
    uv = paths.VENV / "bin" / "uv"
    if not uv.exists():
        run(sys.executable, "-m", "venv", paths.VENV)
        run(paths.PYTHON, "-m", "pip", "install", "--constraint", paths.ROOT / "requirements" / "tools.txt", "uv")
    return uv


def litellm() -> Path:
    """The benchmark's peer."""
    return _separate_venv("litellm") / "bin" / "litellm"


def presidio() -> Path:
    """The Python that runs the detectors' peer."""
    return _separate_venv("presidio") / "bin" / "python"


def frameworks() -> tuple[Path, Path, Path]:
    """The Python, the Node.js and the node_modules that run the agents of `make test-frameworks`."""
    NODE.install()
    source = paths.ROOT / "requirements" / "frameworks-js"
    prefix = paths.cache() / f"frameworks-js-{paths.fingerprint((source / 'package-lock.json').read_text())}"
    with locked("frameworks-js"):
        if not (prefix / "ready").exists():
            with step("Installing the JavaScript SDKs"):
                shutil.copytree(source, prefix, dirs_exist_ok=True)
                path = os.pathsep.join([str(NODE.bin), os.environ["PATH"]])
                run(NODE.bin / "npm", "ci", "--prefix", prefix, "--ignore-scripts", "--no-audit", env={"PATH": path})
            (prefix / "ready").touch()
    return _separate_venv("frameworks") / "bin" / "python", NODE.bin / "node", prefix / "node_modules"


def _separate_venv(name: str) -> Path:
    """For pins that contradict ours."""
    pins = paths.ROOT / "requirements" / f"{name}.txt"
    prefix = paths.cache() / f"{name}-{paths.fingerprint(pins.read_text())}"
    with locked(name):
        if not (prefix / "ready").exists():
            venv()
            with step(f"Installing requirements/{pins.name}"):
                run(_uv(), "venv", "--clear", "--python", paths.PYTHON, prefix)
                run(_uv(), "pip", "install", "--python", prefix / "bin" / "python", f"--requirement={pins}")
            (prefix / "ready").touch()
    return prefix


def install() -> None:
    venv()
    for bundle in ON_PATH:
        bundle.install()


def search_path() -> str:
    """The folders to put in front of PATH."""
    return os.pathsep.join(map(str, [paths.VENV / "bin", *(bundle.bin for bundle in ON_PATH)]))
