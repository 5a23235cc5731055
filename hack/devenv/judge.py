"""A real judge and embedder: SmolLM2 and MiniLM behind Ollama's OpenAI-compatible API."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import paths, tools
from .console import SetupError, step, uninterrupted
from .ports import LOOPBACK, reserve
from .processes import PidFile, locked, run, tail, wait_for

SIZES = ("1.7B", "360M")
MODELFILE = '''FROM ./model.gguf
TEMPLATE """{{- range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
'''
EMBEDDER = "minilm-l6"
# One thread is enough for so small a model, and leaves the other cores to the judge.
EMBEDDER_MODELFILE = "FROM ./model.gguf\nPARAMETER num_thread 1\n"


def model_name(size: str) -> str:
    return f"smollm2-{size.lower()}"


def _models() -> Path:
    return paths.cache() / "models"


@dataclass(frozen=True)
class Server:
    """One Ollama process. It serves every model that has been fetched."""

    folder: Path
    host: str
    port: int
    enter: Sequence[str] = ()
    """A command prefix that leads to the network on which the server listens."""

    @property
    def endpoint(self) -> str:
        return f"http://{self.host}:{self.port}/v1"

    @property
    def process(self) -> PidFile:
        return PidFile(self.folder / "judge.pid")

    @property
    def environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.folder),
            "OLLAMA_HOST": f"{self.host}:{self.port}",
            "OLLAMA_MODELS": str(_models() / "ollama"),
            "OLLAMA_CONTEXT_LENGTH": "4096",
            # On a CPU it reads prompts more slowly, by a fifth at 400 tokens.
            "OLLAMA_FLASH_ATTENTION": "0",
            "OLLAMA_KEEP_ALIVE": "30m",
            "OLLAMA_NO_CLOUD": "1",
            # Servers share the models, and one that starts must not delete what another is still importing.
            "OLLAMA_NOPRUNE": "1",
        }

    def ollama(self, *arguments: str | Path) -> str:
        return run(*self.enter, tools.OLLAMA.bin / "ollama", *arguments, env=self.environment)

    def start(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with uninterrupted(), (self.folder / "judge.log").open("w") as log:
            # The shell detaches the server, which may outlive this process; the group is the server's own.
            command = [*self.enter, "setsid", tools.OLLAMA.bin / "ollama", "serve"]
            pid = subprocess.check_output(
                ["sh", "-c", '"$@" >&2 & echo $!', "sh", *command],
                env={**os.environ, **self.environment},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )
            self.process.write(int(pid))
        wait_for("the judge to listen", self._listening)

    def _listening(self) -> bool:
        # Probing the port instead would take whatever else listens there for this server.
        running = self.process.running()
        log = (self.folder / "judge.log").read_text(errors="replace")
        if not running:
            raise SetupError(f"the judge did not start on {self.host}:{self.port}:\n{tail(log, 1)}")
        return "Listening on" in log

    def load(self, size: str) -> None:
        """Read the weights now, so that the first verdict is as quick as the rest."""
        self.ollama("run", model_name(size), "")

    def stop(self) -> None:
        stop(self.folder)


def stop(folder: Path) -> None:
    with uninterrupted():
        PidFile(folder / "judge.pid").kill(group=True)
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def temporary_server() -> Iterator[Server]:
    server = Server(Path(tempfile.mkdtemp(prefix="judgeguard-judge-")), LOOPBACK, reserve())
    try:
        server.start()
        yield server
    finally:
        server.stop()


def fetch(size: str) -> None:
    # Ollama counts the machine's cores, which in a container can be far more than it may use.
    threads = min(len(os.sched_getaffinity(0)), 8)
    modelfile = f"{MODELFILE}PARAMETER num_thread {threads}\n"
    _fetch(model_name(size), "fetch_smollm.py", f"HuggingFaceTB/SmolLM2-{size}-Instruct", modelfile)


def fetch_embedder() -> None:
    _fetch(EMBEDDER, "fetch_minilm.py", "sentence-transformers/all-MiniLM-L6-v2", EMBEDDER_MODELFILE)


def _fetch(name: str, script: str, repository: str, modelfile: str) -> None:
    """Download and convert a model once. Only Ollama's copy is kept."""
    tools.OLLAMA.install()
    download, done = _models() / f"{name}.download", _models() / f"{name}.ready"
    with locked(name):
        if done.exists():
            return
        tools.venv()
        with step(f"Downloading and converting {name}"):
            run(paths.PYTHON, paths.HERE / "scripts" / script, repository, download)
            (download / "Modelfile").write_text(modelfile)
            with temporary_server() as server:
                server.ollama("create", name, "--file", download / "Modelfile")
            done.touch()
            shutil.rmtree(download)
