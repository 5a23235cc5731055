"""The guard is tested through a running sidecar, as its decisions reach a caller."""

from tests.sidecar.conftest import operator, reviewer, rig  # noqa: F401
