"""The command as a user has it, which is all that these tests know of the product's insides."""

import functools
import io
import json
import logging
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest
import typer

from scheduler.cli.main import main
from tests.command import COMMAND

# Typer builds every command anew at each call, which costs more than most of them take.
_built_once = functools.cache(typer.main.get_command)


class Outcome(NamedTuple):
    status: int
    out: bytes
    err: str


def attempt(*words, **variables):
    """Run a command in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    log = logging.getLogger("recrawl")
    with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
        patch.setattr(typer.main, "get_command", _built_once)
        patch.setattr(sys, "argv", ["recrawl", *map(str, words)])
        for name in ("handlers", "propagate", "level"):  # commands set these for good
            patch.setattr(log, name, getattr(log, name))
        for name, value in variables.items():
            patch.setenv(name, value)
        with pytest.raises(SystemExit) as ended:
            main()
    return Outcome(ended.value.code, out.buffer.getvalue(), err.getvalue())


def printed(*words, **variables):
    outcome = attempt(*words, **variables)
    assert outcome.status == 0, f"recrawl {words}: {outcome.err}"
    return outcome.out


def json_lines(*words):
    return [json.loads(line) for line in printed(*words, "--json").splitlines()]


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


@contextmanager
def in_background(*words):
    """Run a command in a process of its own, printing to `<command>.out` and `<command>.err`."""
    with Path(f"{words[0]}.out").open("w") as out, Path(f"{words[0]}.err").open("w") as err:
        process = subprocess.Popen([*COMMAND, *words], stdout=out, stderr=err)
    try:
        yield process
    finally:
        process.terminate()
        process.wait(60)
