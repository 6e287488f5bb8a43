"""A crawl's status, pages and explanations, laid out for people."""

import json
import shutil
import textwrap
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from scheduler.results.types import SourceStatus, Status
from scheduler.results.values import cause_alone, counted
from scheduler.units import DAY, format_duration, format_rate

if TYPE_CHECKING:
    from scheduler.results.applied_rules import AppliedRule
    from scheduler.results.explain import Explanation
    from scheduler.results.pages import PageInfo

_UNKNOWN = "-"
_LABEL_WIDTH = 11
_MOST_LISTED = 5
_VISITS_SHOWN = 15
_HINTS = {
    "etag": "ETag",
    "last_modified": "Last-Modified",
    "dates": "its dates",
    "lastmod": "sitemap lastmod",
}
_PAGE_ROW = "{:<10} {:>6} {:>7} {:>7} {:>11} {:>15} {:>14}  {}"
_FIGURES_ROW = "{:<10} {:<13} {:<13} {}"
_VISIT_ROW = "{:>6}  {:<20}  {:>11}  {:>4}  {}"


def status_lines(status: Status) -> Iterator[str]:
    yield from _wrapped(_activity(status))
    yield from _wrapped(_verdict(status))
    if status["requests"]["total"]:
        yield ""
        yield from _figures(status)
    yield ""
    for label, text in _status_facts(status):
        yield from _labelled(label, text)
    for warning in status["warnings"]:
        yield ""
        yield from _labelled("warning", warning["message"])
    for advice in status["advice"]:
        yield ""
        yield from _labelled("advice", advice["message"])


def _activity(status: Status) -> str:
    size = f"{counted(status['pages'], 'page')} on {counted(status['hosts'], 'host')}"
    if status["policy"] is None:
        return f"{'Starting' if status['running'] else 'Not run yet'}: {size}."
    aim = " (for age)" if status["objective"] == "age" else ""
    idle = "Stopped" if status["open_tickets"] is None else "On tickets"
    state = "Running" if status["running"] else idle
    return f"{state}: {size}, policy {status['policy']}{aim}."


def _verdict(status: Status) -> str:
    fresh = status["freshness"]
    if fresh["measured"] is not None:
        failed = f", {fresh['failed_probes']:,} of them failed" if fresh["failed_probes"] else ""
        return (
            f"The copies were {_share(fresh['measured'])} fresh (95% interval "
            f"{_share(fresh['low'])} to {_share(fresh['high'])}; "
            f"{counted(fresh['probes'], 'probe')}{failed})."
        )
    if status["policy"] is None and not status["running"]:
        return "Start the crawl with `recrawl run`."
    if status["probe_interval_s"] and not fresh["probes"]:
        every = _duration(status["probe_interval_s"])
        maker = "a run makes" if status["open_tickets"] is None else "the tickets include"
        return f"Freshness is not yet measured: {maker} a probe about every {every}."
    cause = "every probe failed" if fresh["probes"] else "there were no probes in this time"
    return f"Freshness is not measured: {cause}."


def _figures(status: Status) -> Iterator[str]:
    fresh, age = status["freshness"], status["age"]
    bounds = _UNKNOWN
    if age["measured_low_s"] is not None:
        low, high = _duration(age["measured_low_s"]), _duration(age["measured_high_s"])
        bounds = low if low == high else f"between {low} and {high}"
    shares = (_share(fresh["planned"]), _share(fresh["predicted"]), _share(fresh["measured"]))
    for row in (
        ("", "planned", "predicted", "measured"),
        ("freshness", *shares),
        ("age", _duration(age["planned_s"]), _duration(age["predicted_s"]), bounds),
    ):
        yield _FIGURES_ROW.format(*row)


def _status_facts(status: Status) -> Iterator[tuple[str, str]]:
    if status["budget_per_day"] is not None:
        pace = status["pace_per_day"]
        spending = "" if pace is None else f"; spent at {_rate(pace)}"
        cycle = _duration(status["cycle_s"])
        yield "budget", f"{_rate(status['budget_per_day'])}, a cycle of {cycle}{spending}"
    states = [f"{count:,} {state}" for state, count in status["states"].items() if count]
    yield "pages", ", ".join(states) or "none yet"
    if (lacking := sum(status["without_copy"].values())) > status["states"]["new"]:
        yield "", f"{status['pages'] - lacking:,} of the {status['pages']:,} with a copy"
    if status["open_tickets"] is not None:
        yield "tickets", f"{status['open_tickets']:,} open"
    requests = status["requests"]
    if requests["total"]:
        yield (
            "requests",
            f"{requests['total']:,}: {requests['first']:,} for first copies, "
            f"{counted(requests['visits'], 'visit')}, {counted(requests['probes'], 'probe')}, "
            f"{requests['other']:,} other",
        )
        if requests["checks"]:
            yield "", f"{requests['checks']:,} of the visits were checks, which are free"
        if requests["rendering"]:
            yield "", f"and {requests['rendering']:,} more that rendered pages made"
        yield (
            "found",
            f"{counted(status['changes'], 'change')}, {requests['not_modified']:,} not modified "
            f"(304), {counted(requests['errors'], 'error')}",
        )
    span = status["time"]
    if span["start"] and span["end"]:
        yield "time", f"{_moment(span['start'])} to {_moment(span['end'])}"
        if span["not_covered_s"] > 0.001 * span["covered_s"]:
            down = _duration(span["not_covered_s"])
            if any(warning["code"] == "runs-once" for warning in status["warnings"]):
                yield "", f"{down} of it lies between runs"
            else:
                yield "", f"{down} of it is not covered, since the crawler was down"
    paused = [f"{row['host']} until {_moment(row['until'])}" for row in status["paused_hosts"]]
    yield from _listed("paused", paused, _MOST_LISTED)
    silent = [
        f"{row['host']} since {_moment(row['since'])}: {row['reason']}; "
        f"next try {_due(row['next_try']) if row['next_try'] else 'due'}"
        for row in status["down_hosts"]
    ]
    yield from _listed("down", silent, _MOST_LISTED)
    yield from _listed("sources", [_source(row) for row in status["sources"]], _MOST_LISTED)
    failing = [
        f"{row['kind']} {row['url']}: {cause_alone(row['url'], row['error'])}"
        for row in status["failing_sources"]
    ]
    yield from _listed("failing", failing, _MOST_LISTED)


def _source(source: SourceStatus) -> str:
    facts = (
        [] if source["interval_s"] is None else [f"read every {_duration(source['interval_s'])}"]
    )
    if source["recall"] is not None:
        facts.append(f"recall {_share(source['recall'])}, precision {_share(source['precision'])}")
    return f"{source['url']}: {', '.join(facts) or 'not read yet'}"


def page_lines(pages: Iterable["PageInfo"]) -> Iterator[str]:
    """Columns have fixed widths and the URL comes last, so rows are printed as they are read."""
    header = ("state", "weight", "visits", "changes", "change rate", "last visit", "next visit")
    yield _PAGE_ROW.format(*header, "url")
    for page in pages:
        yield _PAGE_ROW.format(
            page["state"],
            f"{page['weight']:.4g}",
            page["visits"],
            page["changes"],
            "~" * page["rate_is_guess"] + _rate(page["change_rate_per_day"]),
            _ago(page["last_visit"]),
            _due(page["next_visit"]),
            page["url"] + (f"  ({' '.join(page['detail'].split())})" if page["detail"] else ""),
        )


def explanation_lines(page: "Explanation") -> Iterator[str]:
    yield page["url"]
    yield ""
    for label, text in _page_facts(page):
        yield from _labelled(label, text)
    history = page["history"]
    if history:
        yield ""
        yield _VISIT_ROW.format("visit", "time", "gap", "HTTP", "found")
    for visit in history[-_VISITS_SHOWN:]:
        yield _VISIT_ROW.format(
            visit["number"],
            _moment(visit["time"]),
            _duration(visit["gap_s"]),
            visit["status"] or _UNKNOWN,
            visit["verdict"] + (" (probe)" if visit["probe"] else ""),
        )
    if len(history) > _VISITS_SHOWN:
        yield f"These are the last {_VISITS_SHOWN} of {len(history)} kept visits; --json has all."


def _page_facts(page: "Explanation") -> Iterator[tuple[str, str]]:
    yield "state", page["state"] + (f": {page['detail']}" if page["detail"] else "")
    seen = f"{counted(page['visits'], 'visit')}, {counted(page['changes'], 'change')}"
    last = page["last_change"] if page["changes"] else None
    yield "seen", seen + (f", the last {_ago(last)}" if last else "")
    if rate := page["rate"]:
        low, high = _rate(rate["low_per_day"]), _rate(rate["high_per_day"])
        span = f"{low} or more" if rate["high_per_day"] is None else f"{low} to {high}"
        yield "rate", f"{_rate(rate['per_day'])} by its own visits (95% interval: {span})"
    if page["change_rate_per_day"] is not None:
        how = "as guessed" if page["rate_is_guess"] else "as estimated"
        yield (
            "" if rate else "rate",
            f"{_rate(page['change_rate_per_day'])} {how} for the last plan",
        )
    if page["next_visit"]:
        yield "next visit", f"{_moment(page['next_visit'])} ({_due(page['next_visit'])})"
    yield "why", page["why"]
    yield from _listed("rules", [_rule_line(rule, page["url"]) for rule in page["rules"]])
    yield from _listed("ignored", page["ignored"])
    trust = (f"{_HINTS.get(hint, hint)}: {word}" for hint, word in page["trust"].items())
    yield "trust", "; ".join(trust)
    yield from _listed(
        "versions",
        [
            f"{version['number']}: {_moment(version['time'])}, {counted(version['size'], 'byte')}"
            for version in page["versions"]
        ],
    )


def _rule_line(rule: "AppliedRule", url: str) -> str:
    scope = "" if rule["match"] == url else f", for {rule['match']}"
    said = (f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in rule["sets"].items())
    return f"{rule['name']}{scope}: {', '.join(said)}"


def _listed(label: str, items: list[str], most: int | None = None) -> Iterator[tuple[str, str]]:
    if most is not None and len(items) > most:
        items = [*items[:most], f"and {len(items) - most:,} more; --json lists them all"]
    for index, item in enumerate(items):
        yield "" if index else label, item


def _labelled(label: str, text: str) -> list[str]:
    return _wrapped(text, label.ljust(_LABEL_WIDTH))


def _wrapped(text: str, lead: str = "") -> list[str]:
    return textwrap.wrap(
        text,
        min(100, shutil.get_terminal_size((100, 24)).columns),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _share(value: float | None) -> str:
    return _UNKNOWN if value is None else f"{value:.1%}"


def _duration(seconds: float | None) -> str:
    return _UNKNOWN if seconds is None else format_duration(seconds)


def _rate(per_day: float | None) -> str:
    return _UNKNOWN if per_day is None else format_rate(per_day / DAY)


def _moment(iso: str) -> str:
    return iso[:19] + "Z"


def _ago(iso: str | None) -> str:
    return _UNKNOWN if iso is None else f"{format_duration(max(0.0, -_seconds_until(iso)))} ago"


def _due(iso: str | None) -> str:
    if iso is None:
        return _UNKNOWN
    return f"in {format_duration(wait)}" if (wait := _seconds_until(iso)) > 0 else "due"


def _seconds_until(iso: str) -> float:
    return datetime.fromisoformat(iso).timestamp() - time.time()
