"""Make a trace from a git repository's history: each file is a page, each commit to it a change.

The pages are the files that exist at both ends of the window. Only the first-parent history
counts, at commit times, since that is when a site built from the branch would change.
"""

import argparse
import csv
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from scheduler.units import parse_duration


def git(repository: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", repository, *arguments], capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode(errors="replace").strip())
    return done.stdout.decode(errors="backslashreplace")


def files(repository: Path, commit: str) -> set[str]:
    return set(git(repository, "ls-tree", "-rz", "--name-only", commit).split("\0")) - {""}


def edits(repository: Path, first: str, last: str) -> Iterator[tuple[str, int]]:
    options = ("--first-parent", "-m", "--no-renames", "--name-only", "-z", "--format=/%ct")
    time = 0
    for field in git(repository, "log", *options, f"{first}..{last}").split("\0"):
        if field.startswith("/"):  # no path does
            time = int(field[1:])
        elif field:
            yield field.removeprefix("\n"), time


def trace(repository: Path, ref: str, pattern: str, duration: float) -> list[tuple[str, int | str]]:
    """Rows of page and seconds. A page that never changes has one row, without a time."""
    last, end = git(repository, "log", "-1", "--format=%H %ct", ref, "--").split()
    start = int(end) - int(duration)
    first = git(repository, "rev-list", "-1", "--first-parent", f"--before=@{start}", last).strip()
    if not first:
        sys.exit("the history is shorter than the window; shorten --duration, or fetch more")
    lasting = files(repository, first) & files(repository, last)
    pages = {name for name in lasting if re.fullmatch(pattern, name)}
    if not pages:
        sys.exit("no file matches --pages at both ends of the window")
    changes = {
        (name, time - start)
        for name, time in edits(repository, first, last)
        if name in pages and start < time <= int(end)
    }
    quiet = pages - {name for name, _ in changes}
    return [*sorted(changes), *((name, "") for name in sorted(quiet))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("--ref", default="HEAD", help="the commit at which the window ends")
    parser.add_argument("--pages", default=".*", help="a regular expression for whole paths")
    parser.add_argument("--duration", type=parse_duration, default="730d")
    options = parser.parse_args()
    rows = trace(options.repository, options.ref, options.pages, options.duration)
    csv.writer(sys.stdout, lineterminator="\n").writerows([("page", "time"), *rows])


if __name__ == "__main__":
    main()
