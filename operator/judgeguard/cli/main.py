"""`judgeguard`, also installed as `kubectl judge`."""

import importlib
import io
import sys

import click

from judgeguard import __version__
from judgeguard.api.errors import JudgeguardError

# Each names a module of `commands` that defines `command`. The Kubernetes client alone takes a second to import,
# so only the command that runs is loaded.
COMMANDS = [
    *("validate", "serve", "eval", "estimate", "import"),
    *("status", "report", "history", "usage", "diff", "replay"),
    *("approve", "promote", "rollback"),
]
MODULES = {"import": "importer"}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return COMMANDS

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(
            f"judgeguard.cli.commands.{MODULES.get(cmd_name, cmd_name)}"
        ).command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except JudgeguardError as error:
            click.echo(f"error: {error}", err=True)
            sys.exit(2)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="judgeguard")
def main() -> None:
    """LLM-as-judge guardrails: versioned, evaluated, enforced and metered.

    Exit status: 0 fine; 1 a check or gate failed, or a difference was found; 2 bad input.
    """
    # Rules and cases may hold characters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
