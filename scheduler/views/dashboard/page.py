"""One page: its rate, its next visit, its diffs and its history."""

import time
from collections.abc import Mapping
from datetime import datetime
from itertools import groupby, takewhile
from typing import NamedTuple

from scheduler.errors import InputError
from scheduler.results.diff import Diff, diff_page
from scheduler.results.explain import Explanation, Rate, explain
from scheduler.results.hosts import VALIDATORS
from scheduler.units import DAY
from scheduler.views import wording
from scheduler.views.dashboard.listings import whole_number
from scheduler.views.dashboard.site import NotFoundError, Site
from scheduler.views.rendering import Tile

MOST_LINES = 1000
_LONGEST_PART = 2000  # characters of a line, on each side of its change and within it


class DiffLine(NamedTuple):
    """A line of a diff. `changed` is the part that its partner on the other side does not have."""

    sign: str
    start: str
    changed: str = ""
    end: str = ""


def page(site: Site, query: Mapping[str, str]) -> str:
    settings, version = site.crawl.settings(), whole_number(query, "version")
    try:
        found = explain(site.db, query.get("url", ""), settings)
    except InputError as error:
        raise NotFoundError(str(error)) from None
    kept = {each["number"] for each in found["versions"]}
    diff: Diff | None = None
    no_diff = "No change has been seen yet." if kept else "There is no copy yet."
    if version or max(kept, default=0) > 1:
        url, shown = found["url"], version or max(kept)
        try:
            diff = site.diffs.get(
                (url, shown), lambda: diff_page(site.db, url, settings, version=shown)
            )
        except InputError as error:
            no_diff = str(error)
    lines = diff["lines"][1:] if diff else []  # the first is a hunk's header
    return site.render(
        "page.html",
        "pages",
        page=found,
        tiles=_tiles(found),
        diff=diff,
        no_diff=no_diff,
        lines=marked(lines[:MOST_LINES]),
        left_out=max(0, len(lines) - MOST_LINES),
        comparable=sorted((number for number in kept if number - 1 in kept), reverse=True),
        validators={VALIDATORS.get(name, name): word for name, word in found["trust"].items()},
    )


def marked(lines: list[str]) -> list[DiffLine]:
    """Where as many lines came as went, mark the words that differ in each pair."""
    result: list[DiffLine] = []
    for is_edit, group in groupby(lines, lambda line: line[:1] in "+-"):
        block = list(group)
        old, new = ([line[1:] for line in block if line[:1] == sign] for sign in "-+")
        if is_edit and len(old) == len(new):
            result += [_against("-", a, b) for a, b in zip(old, new, strict=True)]
            result += [_against("+", b, a) for a, b in zip(old, new, strict=True)]
        else:
            result += [DiffLine(line[:1], _cut(line[1:])) for line in block]
    return result


def _against(sign: str, text: str, other: str) -> DiffLine:
    words, others = text.split(" "), other.split(" ")
    head = _shared(words, others)
    tail = _shared(words[head:][::-1], others[head:][::-1])
    start = sum(len(word) + 1 for word in words[:head])
    end = max(start, len(text) - sum(len(word) + 1 for word in words[len(words) - tail :]))
    before = text[:start] if start <= _LONGEST_PART else "…" + text[start - _LONGEST_PART : start]
    return DiffLine(sign, before, _cut(text[start:end]), _cut(text[end:]))


def _shared(first: list[str], second: list[str]) -> int:
    """How many items they have in common at the start."""
    return sum(takewhile(bool, map(str.__eq__, first, second)))


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_PART else text[:_LONGEST_PART] + "…"


def _tiles(found: Explanation) -> list[Tile]:
    interval = found["interval_s"]
    ahead = _ahead(found["next_visit"])
    return [
        Tile(
            "Changes about every",
            wording.duration(_gap(found["change_rate_per_day"])),
            _own_evidence(found["rate"]),
        ),
        Tile(
            "Next visit",
            "none" if ahead is None else "due" if ahead < 1 else wording.relative(ahead),
            f"planned {wording.every(DAY / interval)}" if interval else "",
        ),
        Tile("Visits", wording.number(found["visits"]), _last(found["last_visit"]), "visits"),
        Tile(
            "Changes seen", wording.number(found["changes"]), _last(found["last_change"]), "changes"
        ),
    ]


def _own_evidence(rate: Rate | None) -> str:
    """The plan's rate also draws on the other pages, so it may lie outside this interval."""
    if rate is None:
        return "no evidence of its own yet"
    shortest, longest = _gap(rate["high_per_day"]), _gap(rate["low_per_day"])
    if shortest and longest:
        span = wording.duration_range(shortest, longest)
    elif shortest or longest:
        span = f"{wording.duration(shortest or longest)} or {'more' if shortest else 'less'}"
    else:
        return ""
    return f"{wording.brief(span)} by its own visits (95%)"


def _gap(per_day: float | None) -> float | None:
    return DAY / per_day if per_day else None


def _ahead(moment: str | None) -> float | None:
    return None if moment is None else datetime.fromisoformat(moment).timestamp() - time.time()


def _last(moment: str | None) -> str:
    ahead = _ahead(moment)
    return "" if ahead is None else f"last {wording.relative(ahead)}"
