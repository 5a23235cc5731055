"""`judgeguard replace-judge`: moves every policy from one judge to another, on evidence."""

import contextlib
import sys
from pathlib import Path

import click

from judgeguard.api.errors import InputError
from judgeguard.cli import options
from judgeguard.cli.cluster import kubectl_flags
from judgeguard.cli.render import replacement as render
from judgeguard.cli.render.output import print_json, print_manifests, say, warn
from judgeguard.kube.connection import Connection
from judgeguard.replacement.homes import InCluster, InFiles
from judgeguard.replacement.measuring import Measurer
from judgeguard.replacement.plan import plan_replacement
from judgeguard.replacement.run import expected_units, run_replacement
from judgeguard.tuning.journal import open_journal


@click.command("replace-judge")
@click.argument("old")
@click.argument("new")
@options.files("Work on these manifests, and not on a cluster. A file, a folder, or -. May be repeated.")
@click.option("--policy", "names", multiple=True, metavar="[NAMESPACE/]NAME", help="Only this one. May be repeated.")
@click.option("--cases", metavar="FILE", help="A file of cases, in place of those of the policies named by --policy.")
@click.option("--dry-run", is_flag=True, help="List the configurations and what comparing would cost. Call nothing.")
@click.option("--fresh", is_flag=True, help="Ask again what an earlier run has paid for.")
@click.option("--force", is_flag=True, help="Also edit policies that fail, or could not be measured.")
@click.option("--apply", is_flag=True, help="Make the edits: in the cluster, or with -f in the files.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace, as it does without -n.")
@kubectl_flags
@options.output("yaml", "json")
def replace_judge(
    old: str,
    new: str,
    files: tuple[str, ...],
    names: tuple[str, ...],
    cases: str | None,
    dry_run: bool,
    fresh: bool,
    force: bool,
    apply: bool,
    all_namespaces: bool,
    cluster: Connection,
    output: str,
) -> None:
    """Compare the JudgeModels OLD and NEW on the cases of each distinct configuration, and print the edited policies.

    Both are called from this machine, if approved, with keys from the variables named by credentialKey. The gates of
    the bindings still hold. Exit status: 0 every policy that names OLD gets an edit; 1 some do not; 2 bad input.
    """
    if files and (cluster.is_chosen or all_namespaces):
        raise InputError("-f works on files alone; leave out either it or the flags that choose a cluster or namespace")
    if all_namespaces and cluster.given_namespace:
        raise InputError("-A looks in every namespace and -n in one; give one of them")
    if apply and dry_run:
        raise InputError("--dry-run changes nothing and --apply does; give one of them")
    if apply and any(path == "-" or Path(path).is_fifo() for path in files):
        raise InputError("--apply edits the files given to -f, and a pipe is none; leave it out to print the manifests")
    if cases is not None and not names:
        raise InputError("--cases: say whose cases they are, with --policy")
    if cases == "-" and "-" in files:
        raise InputError("--cases and -f cannot both be standard input; put one of them in a file")
    home = InFiles(files) if files else InCluster(cluster)
    plan = plan_replacement(home, old, new, names=names, cases_file=cases)
    with contextlib.closing(open_journal(fresh=fresh, warn=warn)) as journal, render.progress() as on_progress:
        measurer = Measurer(journal, on_progress)
        if dry_run:
            render.show_plan(plan, [expected_units(plan, group, measurer) for group in plan.groups], output)
            return
        replacement = run_replacement(plan, measurer, force=force)
    render.show_replacement(replacement)
    applied = dict(home.apply(replacement.edits)) if apply else {}
    warn(*(f"error: {what} was not changed: {why}" for what, why in applied.items() if why))
    if output == "json":
        print_json(render.to_json(replacement, applied))
    elif apply:
        say(*(f"{what} {'edited' if files else 'applied'}" for what, why in applied.items() if not why))
    else:
        print_manifests([home.manifest(edit) for edit in replacement.edits], output)
    if applied and not files:
        warn("note: where Git manages a policy, commit the change too, or it is undone")
    sys.exit(1 if replacement.left or any(applied.values()) else 0)
