"""Serve a real judge, smollm2-1.7b or smollm2-360m, and the embedder minilm-l6 through an OpenAI-compatible API."""

import argparse
import sys

from . import judge, node, paths
from .console import SetupError, run_command, say, step
from .node_config import NODE_IP

DEFAULT_PORT = 18434


def fetch(options: argparse.Namespace) -> None:
    judge.fetch(options.size)


def up(options: argparse.Namespace) -> None:
    if options.cluster:
        server = judge.Server(node.judges() / str(options.port), NODE_IP, options.port, node.enter("--net"))
    else:
        server = judge.Server(paths.state() / "judges" / str(options.port), judge.LOOPBACK, options.port)
    judge.fetch(options.size)
    if options.embedder:
        judge.fetch_embedder()
    with step(f"Loading {judge.model_name(options.size)}"):
        if server.process.running():
            server.load(options.size)
        else:
            _start(server, options.size)
    print(server.endpoint)


def _start(server: judge.Server, size: str) -> None:
    try:
        server.start()
        server.load(size)
    except BaseException:
        server.stop()
        raise


def down(options: argparse.Namespace) -> None:
    places = [node.judges()] if options.cluster else [paths.state() / "judges", node.judges()]
    for place in places:
        for folder in place.glob(str(options.port or "*")):
            judge.stop(folder)
            say(f"Stopped the judge on port {folder.name}")


def _port(text: str) -> int:
    if not text.isdigit() or not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError("must be a number from 1 to 65535")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="hack/judge", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    sized = argparse.ArgumentParser(add_help=False)
    sized.add_argument("size", nargs="?", type=str.upper, choices=judge.SIZES, default="1.7B", help="default: 1.7B")

    commands.add_parser("fetch", parents=[sized], help="download and convert a model").set_defaults(action=fetch)

    command = commands.add_parser("up", parents=[sized], help="serve a model and print the endpoint")
    command.add_argument("--port", type=_port, default=DEFAULT_PORT, help=f"default: {DEFAULT_PORT}")
    command.add_argument("--cluster", action="store_true", help=f"listen on {NODE_IP}, where pods can reach it")
    command.add_argument("--no-embedder", dest="embedder", action="store_false", help=f"do not fetch {judge.EMBEDDER}")
    command.set_defaults(action=up)

    command = commands.add_parser("down", help="stop the judges started from this checkout")
    command.add_argument("--port", type=_port, help="only the one on this port")
    command.add_argument("--cluster", action="store_true", help="only those on the cluster's network")
    command.set_defaults(action=down)
    return parser


def main() -> None:
    options = _parser().parse_args()

    def act() -> None:
        if sys.platform != "linux":
            raise SetupError("hack/judge needs Linux. Any OpenAI-compatible server will do as a JudgeModel's endpoint.")
        options.action(options)

    run_command(act)
