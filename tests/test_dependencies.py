"""No dependency can move to a breaking release without a change here."""

import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def lines(name):
    return re.findall(r"^\w.*", (ROOT / "requirements" / name).read_text(), re.MULTILINE)


def next_breaking(version):
    return Version(str(version.major + 1) if version.major else f"0.{version.minor + 1}")


@pytest.mark.parametrize(
    ("declared", "lock"),
    [
        (PROJECT["project"]["dependencies"], "runtime.txt"),
        (PROJECT["build-system"]["requires"], "build.txt"),
        (PROJECT["dependency-groups"]["test"], "test.txt"),
        (lines("tools.in"), "tools.txt"),
    ],
    ids=["runtime", "build", "test", "tools"],
)
def test_each_dependency_stops_at_the_breaking_release_after_its_pin(declared, lock):
    assert declared
    pins = [Requirement(line) for line in lines(lock)]
    for requirement in map(Requirement, declared):
        name = canonicalize_name(requirement.name)
        pinned = [Version(exact.version) for pin in pins if pin.name == name for exact in pin.specifier]
        assert pinned, f"{name} is not in requirements/{lock}: run `make lock`"
        assert all(version in requirement.specifier for version in pinned), f"{requirement}: run `make lock`"
        bounds = [Version(clause.version) for clause in requirement.specifier if clause.operator == "<"]
        assert bounds == [next_breaking(max(pinned))], f"give {name} the bound <{next_breaking(max(pinned))}"


def test_the_image_builds_with_what_the_package_asks_for():
    assert lines("build.in") == PROJECT["build-system"]["requires"]
