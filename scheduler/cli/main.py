"""The `recrawl` command: its table of commands, and how errors end it."""

import os
import sys
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from scheduler.cli.commands import (
    ab,
    database,
    demo,
    inspect,
    run,
    simulate,
    sources,
    theory,
    views,
)
from scheduler.cli.output import printable
from scheduler.errors import InputError, RecrawlError
from store.errors import StoreError, UnusableDatabaseError


class _ReaderLeftError(Exception):
    """Carries a broken pipe past Typer, which would end the program with status 1."""


class _Commands(TyperGroup):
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
for group in (demo, sources, run, inspect, views, theory, simulate, ab, database):
    app.add_typer(group.commands)


@app.callback(invoke_without_command=True)
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Keep copies of web pages as fresh as a budget of requests allows."""
    if version:
        from scheduler.settings import VERSION

        print(f"recrawl {VERSION}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        print(context.get_help())


def main() -> None:
    try:
        status = app(prog_name="recrawl", standalone_mode=False)
        sys.stdout.flush()
    except typer.TyperException as error:
        _fail(_with_remedy(error.format_message()), 2)
    except (InputError, UnusableDatabaseError) as error:
        _fail(str(error), 2)
    except (BrokenPipeError, _ReaderLeftError):
        # The reader has left, as `head` does. Without this, Python complains again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
    except (RecrawlError, StoreError, OSError) as error:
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
