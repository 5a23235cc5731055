"""`judgeguard serve`: the sidecar on a laptop."""

import os
import shlex
import socket
from functools import partial

import click

from judgeguard.api.binding import JudgeBinding, SidecarOptions
from judgeguard.api.errors import InputError
from judgeguard.api.names import SIDECAR_PORT
from judgeguard.cli import options
from judgeguard.injection.variables import agent_variables, proxy_exemptions
from judgeguard.judge.credentials import from_environment
from judgeguard.manifests import local
from judgeguard.protocol.sidecar_config import SidecarConfig
from judgeguard.sidecar import app
from judgeguard.sidecar.usage.problems import missing_keys


@click.command()
@options.manifests
@click.option(
    "--port",
    type=click.IntRange(1024, 65534),
    help=f"The proxy's port; health and metrics are on the next one. Default: the binding's, or {SIDECAR_PORT}.",
)
@click.option("--binding", "name", metavar="[NAMESPACE/]NAME", help="The JudgeBinding to serve, if there are several.")
def serve(files: tuple[str, ...], port: int | None, name: str | None) -> None:
    """Run the sidecar here, with no cluster and no gates.

    Keys come from the environment variables that each credentialKey names, and an identity from your login to its
    cloud. Decision records go to standard output.
    """
    binding, config = local.read_sidecar_config(files, name)
    if missing := missing_keys(config, from_environment):
        lines = (
            f"{key} is not set to one line of ASCII, and {user} needs it: export it" for key, user in missing.items()
        )
        raise InputError("\n".join(lines))
    port = port or (binding.spec.sidecar.port if binding else SIDECAR_PORT)
    try:
        proxy, health = app.listen(app.LOOPBACK, port), app.listen(app.LOOPBACK, port + 1)
    except InputError as error:
        raise InputError(f"{error}. Choose another with --port; health and metrics take the one after it.") from error
    settings = app.SidecarSettings(
        config=config, credentials=from_environment, proxy_socket=proxy, health_socket=health, pod=socket.gethostname()
    )
    app.run(settings, partial(_announce, config, binding, port))


def _announce(config: SidecarConfig, binding: JudgeBinding | None, port: int) -> None:
    base = f"http://{app.LOOPBACK}:{port}"
    variables = {"JUDGEGUARD_URL": base}
    if binding:
        variables = agent_variables(binding.spec.model_copy(update={"sidecar": SidecarOptions(port=port)}))
    variables |= proxy_exemptions(os.environ)
    lines = [f"policy {policy.name}  {policy.configuration.digest}" for policy in config.policies]
    lines += [f"upstream {base}/{upstream.name} -> {upstream.url}" for upstream in config.upstreams]
    lines.append(f"Serving, with health and metrics on port {port + 1}. In the agent's shell:")
    lines += [f"export {variable}={shlex.quote(value)}" for variable, value in variables.items()]
    click.echo("\n".join(lines), err=True)
