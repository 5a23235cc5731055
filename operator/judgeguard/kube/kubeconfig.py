"""Reads kubeconfig files as kubectl does.

The client library would ignore impersonation, take the last file's current context where kubectl takes the first, and
go on as someone else when a credential plugin fails. So it is handed one cluster and one user, settled here.
"""

import base64
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic import ConfigDict, Field, ValidationError

from judgeguard.api.base import Json, Model
from judgeguard.api.errors import InputError, describe
from judgeguard.documents import load_documents

HOW_TO_CHOOSE = "Set KUBECONFIG, or pass --kubeconfig."
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_CREDENTIALS = ("token", "username", "client-certificate", "client-certificate-data")
_CLUSTER_INFO = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "certificate-authority-data")


@dataclass(frozen=True)
class KubectlFlags:
    kubeconfig: str | None = None
    context: str | None = None
    as_user: str | None = None
    as_groups: tuple[str, ...] = ()
    as_uid: str | None = None


class ClusterAccess(NamedTuple):
    # A kubeconfig of one context.
    config: Json
    namespace: str
    headers: list[tuple[str, str]]


class _Impersonation(Model):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    user: str = Field(default="", alias="as")
    uid: str = Field(default="", alias="as-uid")
    groups: list[str] = Field(default=[], alias="as-groups")
    extra: dict[str, list[str]] = Field(default={}, alias="as-user-extra")


def config_files(given: str | None = None) -> list[Path]:
    """Those that exist, of the files that kubectl would read."""
    listed = [given] if given else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    return [Path(path) for path in map(os.path.expanduser, listed) if os.path.exists(path)]  # noqa: PTH110 - never raises


def read_access(flags: KubectlFlags) -> ClusterAccess:
    if not (files := config_files(flags.kubeconfig)):
        where = flags.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
        raise InputError(f"no cluster to talk to: {where} does not exist. {HOW_TO_CHOOSE}")
    documents = {path: _read(path) for path in files}
    name = flags.context or next(filter(None, (each.get("current-context") for each in documents.values())), None)
    if not name:
        raise InputError(f"no cluster to talk to: {files[0]} has no current-context. Pass --context. {HOW_TO_CHOOSE}")
    context = _entry(documents, "context", name)
    cluster = _entry(documents, "cluster", context.get("cluster"))
    user = _entry(documents, "user", context["user"]) if "user" in context else {}
    if not str(cluster.get("server")).startswith(("https://", "http://")):
        raise InputError(f"kubeconfig: the cluster {context['cluster']} needs a server that starts with https://")
    if not str(cluster.get("proxy-url", "http://")).startswith(("https://", "http://")):
        raise InputError("kubeconfig: proxy-url must be an HTTP proxy. For SOCKS, point a context at `kubectl proxy`")
    headers = impersonation(flags, user)
    config = {
        "current-context": "chosen",
        "contexts": [{"name": "chosen", "context": {"cluster": "chosen", "user": "chosen"}}],
        "clusters": [{"name": "chosen", "cluster": cluster}],
        # kubectl sends no credentials in the clear.
        "users": [{"name": "chosen", "user": _credentials(user, cluster) if "https:" in cluster["server"][:6] else {}}],
    }
    return ClusterAccess(config, str(context.get("namespace", "default")), headers)


def impersonation(flags: KubectlFlags, user: Json) -> list[tuple[str, str]]:
    """Each flag replaces its own setting, and leaves the others."""
    given = {"as": flags.as_user, "as-uid": flags.as_uid, "as-groups": list(flags.as_groups)}
    try:
        wanted = _Impersonation.model_validate(user | {k: v for k, v in given.items() if v}, by_name=False)
    except ValidationError as error:
        raise InputError(f"kubeconfig: user.{describe(error)[0]}") from error
    headers = [("Impersonate-Uid", wanted.uid)] if wanted.uid else []
    headers += [("Impersonate-Group", group) for group in wanted.groups]
    headers += [(f"Impersonate-Extra-{quote(key, safe='')}", v) for key, values in wanted.extra.items() for v in values]
    if headers and not wanted.user:
        raise InputError("a group, uid or extra is impersonated, but no user: add --as, or `as` in the kubeconfig")
    headers += [("Impersonate-User", wanted.user)] if wanted.user else []
    if bad := next((value for _, value in headers if not value.isprintable()), None):
        raise InputError(f"cannot impersonate {bad!r}: remove the control character")
    return headers


def _read(path: Path) -> Json:
    try:
        document = next(iter(load_documents(path.read_bytes(), str(path))), None) or {}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if not isinstance(document, dict):
        raise InputError(f"{path}: not a kubeconfig. {HOW_TO_CHOOSE}")
    return document


def _entries(documents: dict[Path, Json], kind: str) -> Iterator[tuple[Path, Any, Json]]:
    for path, document in documents.items():
        listed = document.get(f"{kind}s") or []
        if not (
            isinstance(listed, list)
            and all(isinstance(e, dict) and isinstance(e.get(kind) or {}, dict) for e in listed)
        ):
            raise InputError(f"{path}: {kind}s: must be a list, each entry with a name and a {kind}")
        yield from ((path, entry.get("name"), entry.get(kind) or {}) for entry in listed)


def _entry(documents: dict[Path, Json], kind: str, name: Any) -> Json:
    """The first of that name, without its empty fields, and with paths as seen from its own file."""
    entries = list(_entries(documents, kind))
    for path, _, fields in (entry for entry in entries if entry[1] == name):
        found = {key: value for key, value in fields.items() if value not in (None, "")}
        folder = path.absolute().parent
        if isinstance(plugin := found.get("exec"), dict) and os.sep in str(plugin.get("command")):
            found["exec"] = plugin | {"command": str(folder / plugin["command"])}
        return found | {key: str(folder / str(found[key])) for key in _PATHS if key in found}
    known = ", ".join(str(entry[1]) for entry in entries) or "none"
    raise InputError(f"no cluster to talk to: the kubeconfig has no {kind} {name}; it has: {known}")


def _credentials(user: Json, cluster: Json) -> Json:
    user = dict(user)
    plugin, provider = user.pop("exec", None), user.get("auth-provider")
    if provider and not (isinstance(provider, dict) and provider.get("name") in ("oidc", "gcp")):
        raise InputError("kubeconfig: this auth-provider is not supported; use your provider's exec plugin")
    if path := user.pop("tokenFile", None):
        try:
            user["token"] = Path(path).read_text(errors="replace").strip()
        except OSError as error:
            if "token" not in user:
                raise InputError(f"kubeconfig: tokenFile: {path}: {error.strerror}") from error
    if not str(user.get("token", "")).isprintable():
        raise InputError("kubeconfig: the token must be one line")
    return user | _run_plugin(plugin, cluster) if plugin and not user.keys() & set(_CREDENTIALS) else user


def _run_plugin(plugin: Json, cluster: Json) -> Json:
    """It keeps standard error, where it may ask the user to log in, but never gets input that is piped to us."""
    try:
        command = [str(word) for word in (plugin["command"], *(plugin.get("args") or []))]
        interactive = sys.stdin.isatty() and plugin.get("interactiveMode") != "Never"
        spec = {"interactive": interactive} | (
            {"cluster": _cluster_info(cluster)} if plugin.get("provideClusterInfo") else {}
        )
        request = json.dumps({"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec})
        env = (
            os.environ
            | {v["name"]: str(v["value"]) for v in plugin.get("env") or []}
            | {"KUBERNETES_EXEC_INFO": request}
        )
    except (LookupError, TypeError) as error:
        raise InputError(
            "kubeconfig: exec needs a command and an apiVersion, and each env a name and a value"
        ) from error
    subject = f"the kubeconfig's credential plugin {command[0]}"
    try:
        stdin = None if interactive else subprocess.DEVNULL
        status = json.loads(subprocess.run(command, env=env, stdin=stdin, stdout=subprocess.PIPE, check=True).stdout)[
            "status"
        ]
        pair = {"client-certificate-data": "clientCertificateData", "client-key-data": "clientKeyData"}
        found = {
            key: base64.b64encode(status[field].encode()).decode() for key, field in pair.items() if status.get(field)
        }
        return found | ({"token": status["token"]} if status.get("token") or not found else {})
    except OSError as error:
        raise InputError(f"{subject}: {error.strerror}. {plugin.get('installHint') or ''}".strip()) from error
    except subprocess.CalledProcessError as error:
        raise InputError(f"{subject} ended with exit status {error.returncode}") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{subject} printed no ExecCredential with a token or a certificate") from error


def _cluster_info(cluster: Json) -> Json:
    info = {key: cluster[key] for key in _CLUSTER_INFO if key in cluster}
    if path := cluster.get("certificate-authority"):
        info.setdefault("certificate-authority-data", base64.b64encode(Path(path).read_bytes()).decode())
    for extension in cluster.get("extensions") or []:
        if extension["name"] == "client.authentication.k8s.io/exec":
            info["config"] = extension["extension"]
    return info
