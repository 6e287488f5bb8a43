"""What changed between two versions of a page, in the text that is compared."""

from typing import TypedDict

from scheduler.errors import InputError
from scheduler.results.pages import load_version, look_up, require_copy
from scheduler.results.text import text_of
from scheduler.results.unified import unified
from scheduler.settings import Settings
from scheduler.units import format_time
from store.database import Database
from store.reads.history import read_history


class Side(TypedDict):
    """One of the two versions that a diff compares."""

    number: int
    time: str


class Diff(TypedDict):
    """A page's change as `recrawl diff --json` prints it."""

    url: str
    before: Side
    after: Side
    lines: list[str]  # a unified diff without its two file lines; each starts with one of "@ +-"
    note: str | None  # why there are no lines


def diff_page(
    db: Database,
    url: str,
    settings: Settings,
    *,
    version: int | None = None,
    against: int | None = None,
    context: int = 3,
) -> Diff:
    """From version `against` to `version`. By default they are the latest and the one before."""
    if context < 0:
        raise InputError(f"context is {context}; give a number of lines, 0 or more")
    page, surroundings = look_up(db, url)
    require_copy(page)
    number = page.version if version is None else version
    times = {row.number: row.time for row in read_history(db, page.id).versions}
    new = load_version(db, page, number)
    if number == 1 and against is None:
        cause = (
            "has not changed since its first copy" if page.version == 1 else "began at version 1"
        )
        raise InputError(f"{page.url} {cause}, so there is no diff; `recrawl show` prints a copy")
    earlier = number - 1 if against is None else against
    if earlier == number:
        raise InputError(f"that is version {number} twice; name two versions")
    if against is None and earlier not in times:
        raise InputError(
            f"version {earlier} of {page.url} is no longer kept; raise keep_versions for more"
        )
    old = load_version(db, page, earlier)
    before, after = (text_of(each, page, surroundings, settings) for each in (old, new))
    lines, note = [], None
    if before is None or after is None:
        note = f"This is not text: it went from {len(old.body):,} to {len(new.body):,} bytes."
    else:
        lines = unified(before.split("\n"), after.split("\n"), context)
        if not lines:
            note = "The compared text is the same under today's rules; only the bytes differ."
    return {
        "url": page.url,
        "before": {"number": earlier, "time": format_time(times[earlier])},
        "after": {"number": number, "time": format_time(times[number])},
        "lines": lines,
        "note": note,
    }
