"""`judgeguard doctor`: what is wrong, and the fix."""

import sys

import click

from judgeguard.cli import options
from judgeguard.cli.cluster import kubectl_flags
from judgeguard.cli.render.doctor import print_diagnoses
from judgeguard.doctor.installation import check_installation
from judgeguard.doctor.workloads import check_workload
from judgeguard.kube.connection import Connection


@click.command()
@click.argument("pod", required=False)
@kubectl_flags
@options.output("text", "json")
def doctor(pod: str | None, cluster: Connection, output: str) -> None:
    """Check the installation, or say why POD is not guarded or not ready, and the fix.

    POD may be a workload, such as deploy/NAME. With no POD, -n limits the judges and sidecars to one namespace's.
    It changes nothing, and reads no judge's key. Exit status 1 if something is wrong.
    """
    diagnoses = list(check_installation(cluster) if pod is None else check_workload(cluster, pod))
    print_diagnoses(diagnoses, output)
    sys.exit(1 if any(diagnosis.result == "problem" for diagnosis in diagnoses) else 0)
