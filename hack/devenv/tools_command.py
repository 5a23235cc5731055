"""Install the virtual environment, and kubectl, helm, helm4, etcd and the Kubernetes servers. Needs no root."""

import argparse

from . import tools
from .console import run_command


def print_path() -> None:
    tools.install()
    print(tools.search_path())


def main() -> None:
    parser = argparse.ArgumentParser(prog="hack/tools", description=__doc__)
    parser.set_defaults(action=tools.install)
    commands = parser.add_subparsers(metavar="COMMAND")
    commands.add_parser("path", help="install, then print the folders for PATH").set_defaults(action=print_path)
    commands.add_parser("venv", help="install the virtual environment alone").set_defaults(action=tools.venv)
    peer = commands.add_parser("litellm", help="install the benchmark's peer, then print its path")
    peer.set_defaults(action=lambda: print(tools.litellm()))
    agents = commands.add_parser("frameworks", help="install the agent frameworks that `make test-frameworks` runs")
    agents.set_defaults(action=tools.frameworks)
    run_command(parser.parse_args().action)
