"""What the operator would have written, for tests of the commands that read it."""

import json
from pathlib import Path

from click.testing import CliRunner

from judgeguard.api import names
from judgeguard.api.configuration import resolve
from judgeguard.api.model import JudgeModel
from judgeguard.api.policy import JudgePolicy
from judgeguard.cli.main import main
from tests.support import manifests


def cli(*arguments, stdin=None, charset="utf-8"):
    return CliRunner(charset).invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def write(path, *documents):
    Path(path).write_text("\n---\n".join(map(json.dumps, documents)))
    return path


def revision(policy, model, **spec):
    configuration = resolve(JudgePolicy.from_json(policy).spec, model and JudgeModel.from_json(model).spec)
    name, digest = policy["metadata"]["name"], configuration.digest
    own = {"policy": name, "digest": digest, **({"modelName": model["metadata"]["name"]} if model else {})}
    own |= {"configuration": configuration.canonical()}
    return manifests.resource("JudgeRevision", names.revision_name(name, digest), own | spec)


def digest(revision):
    return revision["spec"]["digest"]


def set_status(namespace, resource, status):
    target = f"{resource['kind']}/{resource['metadata']['name']}"
    namespace.kubectl("patch", target, "--subresource=status", "--type=merge", "-p", json.dumps({"status": status}))
