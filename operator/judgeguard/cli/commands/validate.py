"""`judgeguard validate`: admission's checks, without a cluster."""

import click

from judgeguard.api.errors import InputError
from judgeguard.cli import options
from judgeguard.evaluation.cases.sources import cases_in_manifests
from judgeguard.manifests import reading


@click.command()
@options.files
@options.output
def command(files: tuple[str, ...], output: str) -> None:
    """Check manifests as the cluster would, and print each policy's digest."""
    loaded = reading.load(files)
    if not loaded.resources:
        raise InputError(f"{', '.join(files)}: found no Judgeguard resource; check the path and each apiVersion")
    policies, problems = [], []
    for policy in loaded.policies:
        try:
            policies.append({"name": policy.name, "digest": loaded.resolve(policy).configuration.digest})
            cases_in_manifests(policy, loaded.config_maps)
        except InputError as error:
            problems.append(str(error))
    for binding in loaded.bindings:
        if problem := binding.problem():
            problems.append(f"{loaded.where(binding)}: {problem}")
    if problems:
        raise InputError("\n".join(problems))
    if output == "json":
        options.print_json({"policies": policies})
        return
    for entry in policies:
        click.echo(f"{entry['name']}  {entry['digest']}")
    click.echo(f"{len(loaded.resources)} valid: " + ", ".join(f"{r.kind}/{r.name}" for r in loaded.resources), err=True)
