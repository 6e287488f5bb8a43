"""What is wrong with a crawl, in plain words."""

from collections.abc import Mapping
from typing import Any

from scheduler.detect.host_notes import UNMATCHED_PAGES_REMEMBERED, unmatched_selectors
from scheduler.detect.shells import EMPTY_SHELL
from scheduler.detect.trust import has_false_validator, ignores_validators
from scheduler.measure.freshness import disagrees, measured_freshness
from scheduler.results.deliveries import delivery_warnings
from scheduler.results.notices.troubles import unfinished_test
from scheduler.results.once import OnceRuns, read_once_runs, usual_gap
from scheduler.results.types import Status, StatusWarning
from scheduler.results.values import counted
from scheduler.units import format_duration, format_rate
from scheduler.urls import origin_of
from store.database import Database
from store.reads.totals import pages_remarked
from store.rows import Period, State
from store.unlisted import UnlistedCount, count_unlisted

_MANY_FAILED_PROBES = 0.1
_HOSTS_NAMED = 3


def find_warnings(
    db: Database,
    status: Status,
    period: Period,
    run: Mapping[str, Any],
    host_notes: Mapping[str, str | None],
) -> list[StatusWarning]:
    once = read_once_runs(db)
    # Between runs there are no probes, so model and measurement would speak of different times.
    predicted = None if once else status["freshness"]["predicted"]
    messages = {
        "test-running": _running_test(db) if status["running"] else None,
        "runs-once": once and _runs_once(once, status),
        "model-disagrees": _disagreement(predicted, period),
        "probes-failing": _failed_probes(status),
        "suspect-pages": _suspect_pages(status["states"][State.SUSPECT]),
        "budget-unspent": _unspent_budget(run),
        "unlisted-kept": _unlisted_kept(db),
        "validators-distrusted": _distrusted_validators(host_notes),
        "empty-shells": _empty_shells(db),
        "validators-ignored": _ignored_validators(host_notes),
        "select-unmatched": _unmatched_selectors(host_notes),
    }
    messages |= run.get("warnings", {})  # what only the run itself can tell
    if not status["running"]:
        messages.pop("settings-broken", None)
    found = [StatusWarning(code=code, message=text) for code, text in messages.items() if text]
    return [*found, *delivery_warnings(db)]


def _running_test(db: Database) -> str | None:
    if (test := unfinished_test(db)) is None:
        return None
    return (
        f"What runs is A/B test {test}, so the crawl's own copies are not visited, and its figures "
        f"stand still. `recrawl ab --show {test}` gives the test's progress."
    )


def _runs_once(runs: OnceRuns, status: Status) -> str:
    gap = usual_gap(runs.starts)
    rhythm = f", about every {format_duration(gap)}" if gap else ""
    measured, predicted = "Freshness is not measured", "The model has no figure yet for"
    if status["freshness"]["measured"] is not None:
        measured = "The measured freshness is that of earlier, steady runs"
    if status["freshness"]["predicted"] is not None:
        predicted = "The planned and predicted figures are the model's, and cover"
    return (
        f"The crawl runs with --once{rhythm}. {measured}, since no probe can be made between "
        f"runs. {predicted} the time between them."
    )


def _unmatched_selectors(host_notes: Mapping[str, str | None]) -> str | None:
    pages: dict[str, list[str]] = {}
    for notes in host_notes.values():
        for selector, urls in unmatched_selectors(notes).items():
            pages.setdefault(selector, []).extend(urls)
    most = UNMATCHED_PAGES_REMEMBERED
    sentences = [
        f'select = "{selector}" matches nothing on {", ".join(urls[:most])}'
        f"{' and perhaps more pages' if len(urls) >= most else ''}."
        for selector, urls in sorted(pages.items())
    ]
    advice = "Where no selector matches, all of the page's text is compared. Correct the rule."
    return " ".join([*sentences, advice]) if sentences else None


def _disagreement(predicted: float | None, period: Period) -> str | None:
    measured = measured_freshness(period.probes_fresh, period.probes_stale, period.probes_unknown)
    if predicted is None or not disagrees(predicted, measured):
        return None
    return (
        f"Model and measurement disagree: the model predicts a freshness of {predicted:.1%}, but "
        f"probes measured {measured.freshness:.1%} ({measured.low:.1%} to {measured.high:.1%}). "
        "Trust the measurement: the rates may not be learnt yet, or pages change in bursts."
    )


def _failed_probes(status: Status) -> str | None:
    failed, probes = status["freshness"]["failed_probes"], status["freshness"]["probes"]
    if failed < 2 or failed < _MANY_FAILED_PROBES * probes:
        return None
    return (
        f"{failed:,} of {probes:,} probes got no usable answer, which widens the interval. "
        "See `recrawl pages --state failing,suspect`."
    )


def _suspect_pages(count: int) -> str | None:
    if not count:
        return None
    return (
        f"{counted(count, 'page')} got what looks like an error page or a bot challenge. Good "
        "copies are kept and changes held back. See `recrawl pages --state suspect`."
    )


def _unspent_budget(run: Mapping[str, Any]) -> str | None:
    budget, reachable = run.get("budget"), run.get("reachable")
    if budget is None or reachable is None or reachable >= budget:
        return None
    return (
        f"The hosts' limits allow {format_rate(reachable)} of a budget of {format_rate(budget)}, "
        "and the rest goes unspent. Lower --budget, or --host-delay where the hosts allow it."
    )


def _distrusted_validators(host_notes: Mapping[str, str | None]) -> str | None:
    liars = sorted(host for host, notes in host_notes.items() if has_false_validator(notes))
    if not liars:
        return None
    return (
        f"An ETag or Last-Modified stayed the same through a change on {_some_of(liars)}. "
        "It is no longer sent there, so edits are still found, but visits may cost more bytes."
    )


def _ignored_validators(host_notes: Mapping[str, str | None]) -> str | None:
    hosts = sorted(host for host, notes in host_notes.items() if ignores_validators(notes))
    if not hosts:
        return None
    return (
        f"Conditional requests get the whole page, and never a 304, on {_some_of(hosts)}. The "
        "server ignores its own ETag or Last-Modified. Edits are found, but visits cost more bytes."
    )


def _empty_shells(db: Database) -> str | None:
    urls, count = pages_remarked(db, EMPTY_SHELL, _HOSTS_NAMED)
    if not count:
        return None
    return (
        f"{counted(count, 'page')} came as an empty shell that a script fills, where no edit "
        f"shows: {_some_of(urls, count)} (see `recrawl pages`). Install the extra `browser`, and "
        f'add [[rules]] with match = "{origin_of(urls[0])}/*" and render = true to recrawl.toml.'
    )


def _some_of(names: list[str], count: int = 0) -> str:
    more = (count or len(names)) - _HOSTS_NAMED
    return ", ".join(names[:_HOSTS_NAMED]) + f" and {more:,} more" * (more > 0)


def why_kept(count: UnlistedCount) -> str | None:
    """Of pages that left a source. None if they only wait for its other sitemaps to be read."""
    if count.lost_most:
        return (
            f"{count.url} has lost {count.unlisted:,} of its "
            f"{counted(count.unlisted + count.listed, 'page')}, which looks like a fault, so none "
            "is dropped. If they are really gone, run `recrawl remove --unlisted --announce`."
        )
    if count.error:
        return (
            f"{count.url} no longer lists {counted(count.unlisted, 'page')}, "
            "but none is dropped while it fails."
        )
    return None


def _unlisted_kept(db: Database) -> str | None:
    return " ".join([*filter(None, map(why_kept, count_unlisted(db)))][:_HOSTS_NAMED]) or None
