"""The real etcd and kube-apiserver on loopback, with the CRDs and nothing else: no node and no controller."""

import contextlib
import json
import os
import secrets
import subprocess
import tempfile
from pathlib import Path

from hack.devenv import ports
from tests.support.kubectl import Namespace, eventually

CRDS = Path(__file__).parents[2] / "crds"


class ApiServer:
    def __init__(self, folder, url, path):
        self.url = url
        self.kubeconfig = str(folder / "kubeconfig")
        self.env = os.environ | {"PATH": path, "KUBECONFIG": self.kubeconfig, "KUBECACHEDIR": str(folder / "cache")}
        self.default = Namespace("default", env=self.env)
        self.processes = []

    def namespace(self, name=None, labels=None):
        """Creates one. No controller empties a deleted namespace, so take a new one for each test."""
        name = name or f"test-{secrets.token_hex(4)}"
        manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels or {}}}
        self.default.kubectl("create", "--validate=false", "-f", "-", stdin=json.dumps(manifest))
        return Namespace(name, env=self.env)


@contextlib.contextmanager
def api_server(path, *flags):
    """`path` is the `tools_path` fixture. Use it from a fixture of module or session scope."""
    with tempfile.TemporaryDirectory(prefix="api-server-") as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        port, client, peer = ports.reserve(), ports.reserve(), ports.reserve()
        server = ApiServer(folder, f"https://127.0.0.1:{port}", path)
        _write_credentials(folder, server)
        commands = (
            _etcd(f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"),
            [*_kube_apiserver(port, client), *flags],
        )
        server.processes = [stack.enter_context(_running(command, folder, server.env)) for command in commands]

        def ready():
            for process in server.processes:
                if process.poll() is not None:
                    raise RuntimeError((folder / f"{process.args[0]}.log").read_text()[-2000:])
            return server.default.kubectl("get", "--raw=/readyz", "--request-timeout=5s")

        eventually(ready)
        server.default.kubectl("create", "--validate=false", "-f", str(CRDS))
        eventually(lambda: server.default.kubectl("wait", "--for=condition=Established", "crd", "--all"))
        yield server


@contextlib.contextmanager
def _running(command, folder, env):
    with (folder / f"{command[0]}.log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _etcd(client, peer):
    return [
        *("etcd", "--data-dir=etcd", "--unsafe-no-fsync", f"--initial-cluster=default={peer}"),
        *(f"--listen-client-urls={client}", f"--advertise-client-urls={client}"),
        *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
    ]


def _kube_apiserver(port, etcd_port):
    return [
        *("kube-apiserver", f"--etcd-servers=http://127.0.0.1:{etcd_port}"),
        *(f"--secure-port={port}", "--bind-address=127.0.0.1", "--service-cluster-ip-range=10.96.0.0/16"),
        # The `kubernetes` Service may not have a loopback endpoint, and nothing here would use it.
        *("--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
        *("--cert-dir=.", "--tls-cert-file=api.crt", "--tls-private-key-file=api.key"),
        *("--token-auth-file=tokens.csv", "--authorization-mode=RBAC"),
        *("--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"),
        "--service-account-issuer=https://kubernetes.default.svc",
    ]


def _write_credentials(folder, server):
    key = "-algorithm EC -pkeyopt ec_paramgen_curve:P-256"
    for command in (
        f"genpkey {key} -out api.key",
        f"genpkey {key} -out private.key",
        "ec -in private.key -out accounts.key",
        "req -x509 -key api.key -out api.crt -subj /CN=api -addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run(["openssl", *command.split()], cwd=folder, check=True, capture_output=True)
    token = secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    cluster = {"server": server.url, "certificate-authority": str(folder / "api.crt")}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "admin"}}],
        "current-context": "local",
    }
    Path(server.kubeconfig).write_text(json.dumps(kubeconfig))
