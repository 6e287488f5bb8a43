"""The `recrawl` command: its table of commands, and how errors end it."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from scheduler.cli.output import printable
from scheduler.cli.overview import without_options
from scheduler.errors import InputError, RecrawlError
from scheduler.results.errors import public_errors
from scheduler.setting_table import VERSION

# Modules of `commands/`, in the order of `--help`. Each has a Typer named `commands`, and imports
# what is slow to load inside its function.
_MODULES = (
    "demo",
    "add",
    "remove",
    "run",
    "check",
    "pause",
    "tickets",
    "import_log",
    "reading.status",
    "reading.pages",
    "reading.changes",
    "reading.sync",
    "reading.show",
    "reading.diff",
    "reading.explain",
    "reading.export",
    "reading.report",
    "reading.serve",
    "alert",
    "model",
    "plan",
    "simulate",
    "mock",
    "ab",
    "database",
)


class _ReaderLeftError(Exception):
    """Carries a broken pipe past Typer, which would end the program with status 1."""


class _Commands(TyperGroup):
    """The group of all commands, which lets a broken pipe through."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise _ReaderLeftError from None


app = typer.Typer(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in _MODULES:
    app.add_typer(import_module(f"scheduler.cli.commands.{module}").commands)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Keep copies of web pages as fresh as a budget of requests allows."""
    if version:
        print(f"recrawl {VERSION}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    # Each saves a tenth of a second of CPU: BLAS threads spin as numpy loads, and at the exit
    # Python would walk all that it is about to drop.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)
    lists_commands = sys.argv[1:] in ([], ["-h"], ["--help"])
    chosen = without_options(app) if lists_commands else app
    try:
        with public_errors():
            status = chosen(prog_name="recrawl", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        _fail(_with_remedy(error.format_message()), 2)
    except InputError as error:
        _fail(str(error), 2)
    except (BrokenPipeError, _ReaderLeftError):
        # The reader has left, as `head` does. Without this, Python complains again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except (RecrawlError, OSError) as error:
        _fail(str(error), 1)
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    except Exception as error:
        if os.environ.get("RECRAWL_TRACEBACK"):
            raise
        _fail(f"unexpected {type(error).__name__}: {error}; RECRAWL_TRACEBACK=1 shows where", 1)
    sys.exit(status if isinstance(status, int) else 0)


def _with_remedy(message: str) -> str:
    first = sys.argv[1].partition("=")[0] if len(sys.argv) > 1 else ""
    if first in ("--db", "--config", "--json"):
        return f"{first} goes after the command, as in `recrawl status {first} ...`"
    return message if message.endswith("?") else f"{message.rstrip('.')}; see --help"


def _fail(message: str, status: int) -> NoReturn:
    print(f"recrawl: {printable(' '.join(message.split()))}", file=sys.stderr)
    sys.exit(status)
