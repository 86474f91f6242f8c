"""The command `graphdb-ext`."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from graphdb_ext.errors import Error, suggestion

INTERRUPTED = 130
_OBJECTS_BETWEEN_COLLECTIONS = 200_000

# Each command's module, and its line in --help. Only the command that runs is imported.
COMMANDS = {
    "run": ("enrich", "Run a job file: one pull, and every enrichment in it."),
    "hitting": ("enrich", "Compute hitting distances and nearest nodes."),
    "outliers": ("enrich", "Score nodes by commute time."),
    "cluster": ("enrich", "Find the cluster around some seeds."),
    "prepare": ("enrich", "Reduce and scale attributes once, for live clusters."),
    "query": ("query", "Run a helper query, or print its Cypher."),
    "status": ("stored", "Show each enrichment's state and recent runs."),
    "clean": ("stored", "Remove an enrichment and all that it added."),
    "report": ("stored", "Write an HTML report of what is stored."),
    "dashboard": ("stored", "Write a dashboard for Aura or NeoDash."),
    "plugin": ("local", "Write the jar of the gdx procedures."),
    "sandbox": ("local", "Start a throwaway Neo4j on this machine."),
    "demo": ("local", "Enrich a generated payments network in a sandbox."),
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            raise click.UsageError(f"There is no command {cmd_name!r}. {suggestion(cmd_name, COMMANDS)}")
        return import_module(f"{__name__}.{COMMANDS[cmd_name][0]}").command(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, line) for name, (_, line) in COMMANDS.items()])


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="graphdb-ext")
def commands() -> None:
    """Random-walk analytics for Neo4j.

    The server is named by NEO4J_URI, NEO4J_USERNAME, NEO4J_PASSWORD and NEO4J_DATABASE, or by --env-file.

    \b
    Examples:
      graphdb-ext demo
      graphdb-ext hitting --nodes Airport --relationships ROUTE --key iata --name routes
      graphdb-ext query nearest --name routes --node JFK
    """


def run(arguments: Sequence[str]) -> int:
    """Run a command and return its exit code. A failure is one line on standard error."""
    try:
        return commands.main(arguments, "graphdb-ext", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.ClickException as error:
        message, code = error.format_message(), error.exit_code
    except Error as error:
        message, code = str(error), error.exit_code
    except (click.Abort, KeyboardInterrupt):
        message, code = "Interrupted. Run the command again to finish.", INTERRUPTED
    except MemoryError:
        message, code = (
            "This machine ran out of memory. Select a smaller subgraph; --dry-run estimates the need.",
            1,
        )
    except OSError as error:
        message, code = f"{error.filename or 'The system'}: {error.strerror or error}.", 1
    line = "".join(letter if letter.isprintable() else " " for letter in message)
    click.echo(f"Error: {line}", err=True)
    return code


def main() -> None:
    """The entry point."""
    # A scheduler's stop is treated like Ctrl-C, so that claims are given back.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Nearly all objects are the libraries' own and stay, so looking for cycles early or at exit is wasted.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Idle BLAS threads otherwise spin for 2²⁸ cycles after each product, on cores that have other work.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    code = run(sys.argv[1:])
    gc.freeze()
    sys.exit(code)
