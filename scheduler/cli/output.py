"""Results go to stdout, and everything else to stderr."""

import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from scheduler.errors import InputError

# Control characters other than tab and newline, and those that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Text from the web, with nothing left in it that a terminal would act on."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def print_json(value: object) -> None:
    """One line of plain JSON, with null for what is infinite or unknown."""
    print(json.dumps(_finite(value), allow_nan=False))


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def print_lines(lines: Iterable[str], colours: dict[str, str] | None = None) -> None:
    """`colours` go by a line's first character, and only to a terminal."""
    encoding = sys.stdout.encoding
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        colours = None
    for line in lines:
        line = printable(line).encode(encoding, "backslashreplace").decode(encoding)
        print(typer.style(line, fg=colours[line[0]]) if colours and line[:1] in colours else line)


def print_columns(columns: dict[str, list[str]]) -> None:
    """The first column is set left and the others right. No figure is ever cut to fit."""
    widths = [max(map(len, [heading, *cells])) for heading, cells in columns.items()]
    for name, *cells in (columns, *zip(*columns.values(), strict=True)):
        padded = (cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))
        print("  ".join([name.ljust(widths[0]), *padded]).rstrip())


def with_interval(
    value: float | None,
    low: float | None,
    high: float | None,
    show: Callable[[float], str] = "{:.3f}".format,
) -> str:
    if value is None:
        return "-"
    return show(value) + ("" if low is None or high is None else f" ({show(low)} to {show(high)})")


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    if not console.is_terminal:  # older versions of rich print a line even for a disabled bar
        yield lambda _: None
        return
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task(label, total=1)
        yield lambda share: bar.update(task, completed=share)


def check_outputs(outputs: list[str | None], *, inputs: list[str | None]) -> None:
    """Refuse now what could not be written later, or would overwrite an input."""
    taken = {Path(name).resolve() for name in inputs if name}
    for path in (Path(name) for name in outputs if name is not None):
        if path.resolve() in taken:
            raise InputError(f"{path} is named twice; give each file a name of its own")
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file")
        if not path.parent.is_dir():
            raise InputError(f"there is no folder {path.parent}; create it, or name another file")
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f"{path} cannot be written; check the permissions")
        taken.add(path.resolve())


def _finite(value: object) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return value
