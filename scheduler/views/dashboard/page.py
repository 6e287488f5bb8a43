"""One page: what will happen to it, its diffs, its history, and its content as Markdown."""

import time
from datetime import datetime
from typing import NamedTuple

from scheduler.detect.describe import as_ignored
from scheduler.errors import InputError
from scheduler.results.browsing.ignoring import sample_in
from scheduler.results.browsing.words import DiffLine, marked
from scheduler.results.diff import Diff, diff_page
from scheduler.results.documents import page_markdown
from scheduler.results.explain import Explanation, Rate, explain
from scheduler.results.hosts import VALIDATORS
from scheduler.results.pages import GIVEN_UP, REMOVED, is_known
from scheduler.settings import Settings
from scheduler.units import DAY, format_duration
from scheduler.views import wording
from scheduler.views.dashboard.query import Query, whole_number
from scheduler.views.dashboard.site import NotFoundError, Site
from scheduler.views.rendering import Tile

MOST_LINES = 1000
MOST_TEXT = 500_000  # characters

_AROUND = 200  # characters of a long line, on each side of an edit
_NEXT = {
    "new": "First visit",
    "failing": "Next try",
    "suspect": "Next try",
    "gone": "Next recheck",
    "moved": "Next recheck",
}
_UNVISITED = {
    "paused": "until it is resumed",
    REMOVED: "until it is added again",
    "disallowed": "until robots.txt allows it",
}


class ShownDiff(NamedTuple):
    """As much of a diff as a view can hold."""

    lines: list[DiffLine]
    left_out: int
    folded: bool  # long lines have lost some of what did not change


def page(site: Site, query: Query) -> str:
    settings = site.crawl.settings()
    found = explained(site, query, settings)
    kept = [each["number"] for each in found["versions"]]
    diff: Diff | None = None
    no_diff = "No change has been seen yet." if kept else "There is no copy yet."
    version, against = whole_number(query, "version"), whole_number(query, "against")
    if version or against or max(kept, default=0) > 1:
        try:
            diff = cached_diff(
                site, found["url"], settings, version or max(kept, default=1), against
            )
        except InputError as error:
            no_diff = str(error)
    lines, whole = diff["lines"] if diff else [], bool(query.get("whole"))
    return site.render(
        "page.html",
        "pages",
        **_heading(site, found),
        **_as_typed(found),
        tiles=[_rate_tile(found), _next_tile(found, site.activity()), *_counts(found)],
        diff=diff,
        no_diff=no_diff,
        shown=site.diffs.get((tuple(lines), whole), lambda: shown_diff(lines, whole=whole)),
        chosen=(diff["before"]["number"], diff["after"]["number"]) if diff else (against, version),
        validators={VALIDATORS.get(name, name): word for name, word in found["trust"].items()},
    )


def markdown(site: Site, query: Query) -> str:
    settings, version = site.crawl.settings(), whole_number(query, "version")
    found = explained(site, query, settings)
    url, number = found["url"], version or max((v["number"] for v in found["versions"]), default=0)
    text, problem = "", "This version has no text."
    try:
        text = site.diffs.get(
            ("markdown", url, number), lambda: page_markdown(site.db, url, settings, number or None)
        )
    except InputError as error:
        problem = str(error)
    return site.render(
        "markdown.html",
        "pages",
        **_heading(site, found),
        number=number,
        text=text[:MOST_TEXT],
        is_cut=len(text) > MOST_TEXT,
        problem=problem,
    )


def explained(site: Site, query: Query, settings: Settings) -> Explanation:
    try:
        return explain(site.db, query.get("url", ""), settings)
    except InputError as error:
        raise NotFoundError(str(error)) from None


def cached_diff(
    site: Site, url: str, settings: Settings, version: int | None, against: int | None
) -> Diff:
    return site.diffs.get(
        (url, version, against),
        lambda: diff_page(site.db, url, settings, version=version, against=against),
    )


def shown_diff(lines: list[str], *, whole: bool = False) -> ShownDiff:
    full = marked(lines[:MOST_LINES])
    short = full if whole else [line.folded(_AROUND) for line in full]
    return ShownDiff(short, max(0, len(lines) - MOST_LINES), short != full)


def _heading(site: Site, found: Explanation) -> dict[str, object]:
    url, target = found["url"], found["detail"] if found["state"] == "moved" else None
    return {
        "page": found,
        "title": site.captioner.for_pages(site.db, [url]).titles.get(url, ""),
        "moved_to": target if target and is_known(site.db, target) else None,
    }


def _as_typed(found: Explanation) -> dict[str, object]:
    """Text that was ignored from a diff is shown as it was typed, and not as its pattern."""
    patterns = [each for rule in found["rules"] for each in rule["sets"].get("ignore", ())]
    samples = {pattern: sample for pattern in patterns if (sample := sample_in(pattern))}
    plain = {as_ignored(each): f"text like “{samples[each]}”" for each in samples}
    return {"samples": samples, "ignored": [plain.get(line, line) for line in found["ignored"]]}


def _rate_tile(found: Explanation) -> Tile:
    label, rate = "Changes about every", found["change_rate_per_day"]
    if found["state"] in GIVEN_UP:
        return Tile(label, wording.UNKNOWN, "not kept fresh")
    if rate is None:
        return Tile(label, wording.UNKNOWN, "not known yet")
    notes = ["a guess" * found["rate_is_guess"], _own_evidence(found["rate"])]
    gap = wording.duration(_gap(rate)) if rate else "never"
    return Tile(label, gap, "; ".join(filter(None, notes)))


def _next_tile(found: Explanation, activity: str) -> Tile:
    state = found["state"]
    # A page in trouble is visited by its backoff, and no longer by its last plan.
    interval = found["interval_s"] if state in ("ok", "unstable") else None
    label, ahead = _NEXT.get(state, "Next visit"), _ahead(found["next_visit"])
    if state in _UNVISITED:
        return Tile(label, "none", _UNVISITED[state], "next_visit")
    due = "due" if ahead is None or ahead < 1 else wording.relative(ahead)
    if activity in ("stopped", "testing"):
        later = "" if due == "due" else f"; due {due}"
        return Tile(label, "none", f"until a run starts{later}", "next_visit")
    if ahead is None:
        return Tile(label, "waiting" if state == "new" else "not planned", field="next_visit")
    if due == "due":
        return Tile(label, due, "as soon as the budget and its host allow", "next_visit")
    plan = f"planned every {format_duration(interval)}" if interval else ""
    return Tile(label, due, plan, "next_visit")


def _counts(found: Explanation) -> list[Tile]:
    troubled = found["state"] not in ("ok", "unstable", "paused", REMOVED)
    answered = _last(found["last_visit"], "last good one" if troubled else "last")
    change = _last(found["last_change"])
    return [
        Tile("Visits", wording.number(found["visits"]), answered, "visits"),
        Tile("Changes seen", wording.number(found["changes"]), change, "changes"),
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


def _last(moment: str | None, which: str = "last") -> str:
    ahead = _ahead(moment)
    return "" if ahead is None else f"{which} {wording.relative(ahead)}"
