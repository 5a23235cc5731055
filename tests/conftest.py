"""What every test shares: markers, time limits, a repeatable Hypothesis, and the real programs."""

import atexit
import importlib
import os
import pkgutil
import re
import signal
import socket
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

import judgeguard
from hack.devenv import judge, tools

TESTS = Path(__file__).parent
CLUSTER_FOLDERS = (TESTS / "cluster", TESTS / "hack")
DOWNLOAD_TIMEOUT = 900

# What a developer's shell may hold, and Judgeguard, the SDKs, the example agent or rich would act on.
INHERITED = re.compile(
    r"(OTEL|OPENAI|ANTHROPIC|AWS|AZURE|MSAL|GOOGLE|GEMINI|GCE|CLOUDSDK|CLOUD_ML|KUBERNETES_SERVICE)_\w+"
    r"|(IDENTITY|IMDS|MSI)_ENDPOINT|JUDGEGUARD_(URL|EXTRA_CA|VIEW)|JUDGE_API_KEY"
    r"|REVIEW_TOKEN|MODEL|PORT|LISTEN_HOST|FUNCTION_CALLING|(FORCE|NO)_COLOR|TTY_(COMPATIBLE|INTERACTIVE)|COLUMNS|LINES"
)


def forget_how_pytest_was_started() -> None:
    """The processes that tests start inherit all this, and some are stopped by a signal."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT, signal.SIGTERM})
    for number, default in ((signal.SIGINT, signal.default_int_handler), (signal.SIGTERM, signal.SIG_DFL)):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, default)
    for name in list(filter(INHERITED.fullmatch, os.environ)):
        del os.environ[name]
    # Downloads may need the proxy, but the tests' own servers must be reached without it.
    if urllib.request.getproxies_environment().keys() & {"http", "https", "all"}:
        others = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = ",".join(filter(None, [others, "127.0.0.1,localhost"]))


def keep_away_from_the_clouds() -> None:
    """No library may ask a metadata service, or find the developer's own login, here or in a process started here."""
    # Bound and never listening, so that a look-up which has no switch is refused at once, by a port of our own.
    closed = socket.socket()
    closed.bind(("127.0.0.1", 0))
    atexit.register(closed.close)
    nowhere = f"127.0.0.1:{closed.getsockname()[1]}"
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_EC2_METADATA_SERVICE_ENDPOINT=f"http://{nowhere}",
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        BOTO_CONFIG=os.devnull,
        AZURE_TOKEN_CREDENTIALS="WorkloadIdentityCredential",
        AZURE_POD_IDENTITY_AUTHORITY_HOST=f"http://{nowhere}",
        NO_GCE_CHECK="true",
        GCE_METADATA_HOST=nowhere,
        GCE_METADATA_IP=nowhere,
        CLOUDSDK_CONFIG=os.devnull,
    )


forget_how_pytest_was_started()
keep_away_from_the_clouds()

# The same examples on every run, and no verdict that depends on how busy the machine is.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")
# Hypothesis also draws constants from the source that is imported, which must not depend on what ran earlier.
for module in pkgutil.walk_packages(judgeguard.__path__, "judgeguard."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Derive markers before `-m` reads them, so that a forgotten one cannot put a test in the wrong stage."""
    for item in items:
        fixtures = set(getattr(item, "fixturenames", ()))
        if item.path.is_relative_to(TESTS / "cluster") or item.get_closest_marker("disruptive"):
            item.add_marker(pytest.mark.cluster)
        if item.get_closest_marker("cluster") and not any(map(item.path.is_relative_to, CLUSTER_FOLDERS)):
            raise pytest.UsageError(f"{item.nodeid} needs a cluster, so `make test` runs it only from tests/cluster")
        if "real_judge" in fixtures:
            item.add_marker(pytest.mark.real_judge)
        # The time limit covers fixtures too, and these may have to download first.
        if fixtures & {"real_judge", "tools_path"} and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(DOWNLOAD_TIMEOUT))


class RealJudge(NamedTuple):
    endpoint: str
    model: str


@pytest.fixture(scope="session")
def real_judge() -> Iterator[RealJudge]:
    """The 360M model behind an OpenAI-compatible endpoint on a free loopback port."""
    judge.fetch("360M")
    with judge.temporary_server() as server:
        server.load("360M")
        yield RealJudge(server.endpoint, judge.model_name("360M"))


@pytest.fixture(scope="session")
def tools_path() -> str:
    """A PATH with helm, helm4, kubectl, etcd and kube-apiserver on it, for tests that need no node."""
    tools.install()
    return os.pathsep.join([tools.search_path(), os.environ["PATH"]])
