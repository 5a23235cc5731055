"""Building images with buildah and handing them to the node. No daemon and no registry take part."""

import os
import tempfile
from pathlib import Path

from . import host, node, paths
from .console import step
from .node_config import PAUSE_IMAGE
from .processes import Argument, locked, run, succeeds

# RE2 needs libstdc++, which the official Python image has.
BASE_PACKAGES = "python3,python3-venv,python3-pip,python-is-python3,ca-certificates,libstdc++6"
UNUSED_FILES = ("/usr/share/doc/*", "/usr/share/info/*", "/usr/share/locale/*", "/usr/share/man/*")


def _store() -> Path:
    store = paths.cache() / "images"
    store.mkdir(parents=True, exist_ok=True)
    return store


def _buildah(*arguments: Argument) -> list[Argument]:
    # In a mount namespace of its own, even a build that is killed leaves nothing mounted.
    storage = (f"--root={_store() / 'layers'}", f"--runroot={_store() / 'run'}", "--storage-driver=overlay")
    return ["unshare", "--mount", "buildah", *storage, *arguments]


def _base_arguments() -> list[str]:
    """Without apt and without a choice by the user, the Dockerfile's own default is pulled."""
    base = os.environ.get("JUDGEGUARD_BASE_IMAGE") or (_local_base() if host.has_apt() else None)
    return [f"--build-arg=BASE_IMAGE={base}"] if base else []


def _local_base() -> str:
    """A stand-in for the official Python image, made from the host's own release."""
    release, sources = host.apt_sources()
    name = f"localhost/judgeguard-base:{paths.fingerprint(release, BASE_PACKAGES)}"
    if not succeeds(*_buildah("inspect", "--type=image", name)):
        with step("Making the base image"), tempfile.TemporaryDirectory(dir=_store()) as context:
            options = [f"--include={BASE_PACKAGES}", *(f"--dpkgopt=path-exclude={files}" for files in UNUSED_FILES)]
            archive = Path(context, "base.tar")
            run("unshare", "--mount", "mmdebstrap", "--variant=essential", *options, release, archive, *sources)
            Path(context, "Dockerfile").write_text("FROM scratch\nADD base.tar /\n")
            run(*_buildah("build", "--isolation=chroot", f"--tag={name}", context))
    return name


def build(dockerfile: Path, name: str) -> str:
    """Return the image's id. Layers are cached by content, so the id changes only when an input does."""
    with locked("images"):
        options = [*_base_arguments(), "--isolation=chroot", "--layers", f"--file={dockerfile}", f"--tag={name}"]
        if certificates := os.environ.get("PIP_CERT"):
            options.append(f"--secret=id=pip-ca,src={certificates}")
        with step(f"Building {name}"), tempfile.TemporaryDirectory(dir=_store()) as scratch:
            run(*_buildah("build", *options, f"--iidfile={scratch}/id", dockerfile.parent))
            return Path(scratch, "id").read_text().strip().removeprefix("sha256:")


def _ctr(*arguments: Argument) -> str:
    return run(*node.enter("--mount", "--pid"), "ctr", "--namespace=k8s.io", *arguments)


def load(image_id: str, name: str) -> None:
    with step(f"Loading {name}"), tempfile.TemporaryDirectory(dir=node.folder()) as scratch:
        with locked("images"):
            run(*_buildah("push", "--quiet", image_id, f"docker-archive:{scratch}/image.tar:{name}"))
        _ctr("images", "import", f"{scratch}/image.tar")


def unload(name: str) -> None:
    _ctr("images", "remove", name)


def build_pause() -> str:
    return build(paths.HERE / "pause.Dockerfile", PAUSE_IMAGE)


def local_name(name: str) -> str:
    """Put a name under localhost/, where buildah and the kubelet agree on it and nothing is ever pulled from."""
    name = name if name.startswith("localhost/") else f"localhost/{name}"
    return name if ":" in name.rpartition("/")[2] else f"{name}:dev"
