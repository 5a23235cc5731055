"""Each kubeconfig is given to the real kubectl too, and the API server says who it took each of them for."""

import json
import os
import sys
from pathlib import Path

import pytest

from judgeguard.api.errors import JudgeguardError
from judgeguard.kube import client
from judgeguard.kube.connection import Connection
from judgeguard.kube.kinds import Kind
from tests.support import manifests
from tests.support.commands import cli
from tests.support.kubectl import Namespace

WHO = Kind("authentication.k8s.io/v1", "selfsubjectreviews")
BOB = {"as": "bob", "as-uid": "7", "as-groups": ["a", "b, c"], "as-user-extra": {"acme.com/Team é": ["x", "y"]}}
PLUGIN = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./plugin", "interactiveMode": "Never"}


@pytest.fixture
def base(server):
    return json.loads(Path(server.kubeconfig).read_text())


@pytest.fixture
def token(base):
    return base["users"][0]["user"]["token"]


@pytest.fixture
def write(base, token, tmp_path):
    def write(user, name="config", **changes):
        users = [{"name": "admin", "user": {"token": token} | user}]
        (tmp_path / name).write_text(json.dumps(base | {"users": users} | changes))
        return str(tmp_path / name)

    return write


def ours(**flags):
    with Connection(**flags) as cluster:
        review = {"apiVersion": WHO.api_version, "kind": "SelfSubjectReview", "metadata": {}}
        return cluster.run(lambda kube: kube.create(WHO, review))["status"]["userInfo"]


def kubectls(server, path, *flags):
    kubectl = Namespace("default", env=server.env | {"KUBECONFIG": path}).kubectl
    return json.loads(kubectl("auth", "whoami", "-o", "json", *flags))["status"]["userInfo"]


def plugin(folder, script):
    (folder / "plugin").write_text(f"#!{sys.executable} -S\nimport json, os, sys\n{script}")
    (folder / "plugin").chmod(0o755)


@pytest.mark.parametrize(
    ("user", "flags", "words", "name"),
    [
        (BOB, {}, [], "bob"),
        (BOB, {"as_user": "zoë"}, ["--as=zoë"], "zoë"),
        (BOB, {"as_groups": ("d",), "as_uid": "8"}, ["--as-group=d", "--as-uid=8"], "bob"),
        ({"as": "", "as-groups": None, "client-key-data": ""}, {}, [], "admin"),
    ],
)
def test_it_impersonates_whom_kubectl_does(server, write, user, flags, words, name):
    found = ours(kubeconfig=(path := write(user)), **flags)
    assert (found["username"], found) == (name, kubectls(server, path, *words))


def test_commands_have_only_the_rights_of_whom_they_impersonate(server, write):
    namespace = server.namespace()
    namespace.apply(manifests.binding())
    status = ("status", "-n", namespace.name, "--kubeconfig")

    for result in (cli(*status, write({"as": "bob"})), cli(*status, server.kubeconfig, "--as", "bob")):
        assert (result.exit_code, result.stdout, 'User "bob" cannot list' in result.stderr) == (2, "", True)
    assert "agent" in cli(*status, server.kubeconfig, "--as", "bob", "--as-group", "system:masters").stdout


def test_of_several_files_the_first_to_set_something_wins(server, base, write, tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    other = {"contexts": [{"name": "other", "context": {"cluster": "local", "user": "admin", "namespace": "wrong"}}]}
    first, second = write({"as": "first"}, "first"), write({"as": "second"}, **other, **{"current-context": "other"})
    paths = os.pathsep.join([str(tmp_path / "missing"), str(tmp_path / "empty"), first, second])
    monkeypatch.setenv("KUBECONFIG", paths)

    assert ours() == kubectls(server, paths)
    with Connection() as cluster:
        assert (ours()["username"], cluster.namespace) == ("first", "default")


@pytest.mark.parametrize("beside", ["", "stale"])
def test_a_token_file_is_found_beside_its_kubeconfig_and_may_end_in_a_line_break(
    server, write, token, tmp_path, beside
):
    (tmp_path / "token").write_text(f"{token}\n")
    path = write({"token": beside, "tokenFile": "token"})
    assert ours(kubeconfig=path) == kubectls(server, path)


def test_a_plugin_is_found_beside_its_kubeconfig_and_told_of_the_cluster(server, write, token, tmp_path):
    script = f"""
request = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
assert request["spec"]["cluster"]["server"] == sys.argv[1] and request["spec"]["cluster"]["certificate-authority-data"]
print(json.dumps(request | {{"status": {{"token": os.environ["START"] + {token[4:]!r}}}}}))
"""
    plugin(tmp_path, script)
    given = {"args": [server.url], "env": [{"name": "START", "value": token[:4]}], "provideClusterInfo": True}
    path = write({"token": "", "exec": PLUGIN | given})
    assert ours(kubeconfig=path) == kubectls(server, path)


def test_a_token_comes_before_a_plugin(server, write, tmp_path):
    plugin(tmp_path, "sys.exit(1)")
    path = write({"exec": PLUGIN})
    assert ours(kubeconfig=path) == kubectls(server, path)


def test_in_a_pod_a_kubeconfig_at_home_comes_before_the_pods_identity(write, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBECONFIG", "")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert client.in_cluster()
    (tmp_path / ".kube").mkdir()
    write({"as": "home"}, ".kube/config")
    assert ours()["username"] == "home"


@pytest.mark.parametrize(
    ("user", "changes", "message"),
    [
        ({"as-groups": ["a"]}, {}, "but no user"),
        ({"as": "bob", "as-groups": "a"}, {}, "user.as-groups: "),
        ({"as": "bob\nX: y"}, {}, "control character"),
        ({"token": "", "exec": PLUGIN}, {}, "ended with exit status 3"),
        ({"token": "", "exec": PLUGIN | {"args": ["quiet"]}}, {}, "printed no ExecCredential"),
        ({"token": "", "exec": PLUGIN | {"command": "./gone", "installHint": "Install it."}}, {}, "Install it."),
        ({"token": "", "exec": "plugin"}, {}, "exec needs a command"),
        ({"token": "", "tokenFile": "gone"}, {}, "tokenFile: "),
        ({"client-certificate": "gone"}, {}, "gone"),
        ({"auth-provider": {"name": "azure"}}, {}, "exec plugin"),
        ({}, {"users": None}, "no user admin"),
        ({}, {"users": {"admin": {}}}, "users: must be a list"),
        ({}, {"current-context": "typo"}, "no context typo; it has: local"),
        ({}, {"current-context": ""}, "Pass --context"),
    ],
)
def test_what_cannot_be_obeyed_is_refused_and_never_passed_over(write, tmp_path, user, changes, message):
    plugin(tmp_path, "sys.exit(0 if sys.argv[1:] else 3)")
    with pytest.raises(JudgeguardError, match=message):
        ours(kubeconfig=write(user, **changes))
