"""`judgeguard validate`: admission's checks, without a cluster."""

import click

from judgeguard.cli import options
from judgeguard.cli.render.output import print_json, say, warn
from judgeguard.manifests import local


@click.command()
@options.manifests
@options.output("text", "json")
def validate(files: tuple[str, ...], output: str) -> None:
    """Check manifests as the cluster would, and print each policy's digest."""
    loaded = local.validate(files)
    policies = [{"name": each.name, "digest": loaded.resolve(each).configuration.digest} for each in loaded.policies]
    if output == "json":
        print_json({"policies": policies})
    else:
        say(*(f"{entry['name']}  {entry['digest']}" for entry in policies))
        warn(f"{len(loaded.resources)} valid: " + ", ".join(f"{r.kind}/{r.name}" for r in loaded.resources))
