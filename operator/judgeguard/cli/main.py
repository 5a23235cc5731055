"""`judgeguard`, also installed as `kubectl judge`."""

import importlib
import io
import sys

import click

from judgeguard import __version__
from judgeguard.api.errors import JudgeguardError, RefusedError

# Each command's module in `commands`, in the order of the help. The Kubernetes client alone takes a second to import,
# so only the module that runs is loaded.
COMMANDS = {
    **{name: name for name in ("init", "cases", "validate", "serve", "eval", "tune", "estimate")},
    "import": "importer",
    **dict.fromkeys(("status", "report", "history", "usage", "diff"), "reading"),
    "coverage": "coverage",
    "replay": "replay",
    "add-cases": "add_cases",
    "doctor": "doctor",
    "replace-judge": "replace_judge",
    **dict.fromkeys(("approve", "promote", "rollback"), "changing"),
    **dict.fromkeys(("suspend", "resume"), "incident"),
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"judgeguard.cli.commands.{COMMANDS[cmd_name]}")
        return next(c for c in vars(module).values() if isinstance(c, click.Command) and c.name == cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except RefusedError as error:
            click.echo(f"refused: {error}", err=True)
            sys.exit(1)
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
