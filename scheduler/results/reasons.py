"""Why a page is due when it is, in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from scheduler.core.learning.history import is_guess
from scheduler.core.planner import MAX_INTERVAL_CYCLES
from scheduler.results.hosts import hours_of
from scheduler.setting_types import BUILT_IN_POLICIES
from scheduler.settings import Settings
from scheduler.units import format_duration, format_time
from store.listings import PageSignal
from store.reads.pages import PageRow, Surroundings
from store.rows import State

_BY_STATE = {
    State.NEW: "It has no copy yet, and waits for its turn on its host.",
    State.SUSPECT: "Its last answer may not have been the page, so nothing was learnt from it, "
    "and it is checked again after a wait that grows.",
    State.GONE: "It is gone, so it is only rechecked now and then, in case it comes back.",
    State.MOVED: "It has moved, so it is only rechecked now and then, in case it comes back.",
    State.DISALLOWED: "robots.txt forbids it, so it is not fetched until that changes.",
}
_ADAPTIVE = "shortens the interval after a change, and lengthens it after a visit that finds none."
_BY_POLICY = {
    "uniform": "The uniform policy visits all pages equally often, whatever their rates.",
    "proportional": "The proportional policy visits a page in proportion to its change rate.",
    "nutch": f"The nutch policy {_ADAPTIVE}",
    "stormcrawler": f"The stormcrawler policy {_ADAPTIVE}",
}
_ABOUT_AVERAGE = 1.25  # within this factor of an even share
_HEEDED = 0.05  # a recall or precision below this moves no visit by much
_HOPELESS = 1.6  # changes between visits, past which a faster page earns fewer visits, not more


def why_due(
    page: PageRow,
    surroundings: Surroundings,
    run: Mapping[str, Any],
    settings: Settings,
    now: float,
    *,
    running: bool,
    kept_fresh: int,
    signals: Sequence[PageSignal] = (),
) -> str:
    if not page.tracked:
        return "It was removed, and is not visited. `recrawl add` tracks it again."
    if page.paused:
        return "It is paused, and is not visited. `recrawl resume` ends that."
    if page.every and page.state not in (State.NEW, State.MOVED, State.DISALLOWED):
        sentences = list(_by_sure_interval(page.every, run))
    elif page.state == State.FAILING:
        visits = f"{page.failures:,} visits in a row" if page.failures > 1 else "The last visit"
        sentences = [
            f"{visits} failed, so it is tried again after a wait that grows. "
            "A failure says nothing about its rate."
        ]
    elif page.state in _BY_STATE:
        sentences = [_BY_STATE[State(page.state)]]
    elif surroundings.period and run.get("policy") == "optimal":
        sentences = [
            *_by_signals(page, signals),
            f"It changes regularly, every {format_duration(surroundings.period)}, so it falls due "
            "just after its next change is expected, or sooner after a bulk edit of its host.",
        ]
    else:
        sentences = [*_by_signals(page, signals), *_by_plan(page, run, settings, kept_fresh)]
        if run.get("policy") == "optimal":
            sentences += _by_clock(surroundings.host_notes)
    if page.host_paused_until and page.host_paused_until > now:
        cause = f" ({surroundings.host_failure})" if surroundings.host_failure else ""
        until = format_time(page.host_paused_until)
        sentences.append(f"Its host is paused until {until}{cause}.")
    if not running:
        sentences.append("No run is going, so nothing is visited until `recrawl run`.")
    elif page.next_visit is not None and page.next_visit < now:
        delay = surroundings.host_delay
        turn = f" and its host's delay of {format_duration(delay)}" if delay else ""
        sentences.append(f"It is due, and waits for the budget{turn}.")
    return " ".join(sentences)


def _by_sure_interval(every: float, run: Mapping[str, Any]) -> Iterator[str]:
    yield f"It has a sure interval of {format_duration(every)}, paid first from the budget."
    if (stretch := run.get("sure_stretch", 1)) > 1:
        yield (
            "The budget cannot pay for all such intervals, so it is visited every "
            f"{format_duration(every * stretch)}; `recrawl status` names the budget that would do."
        )


def _by_signals(page: PageRow, signals: Sequence[PageSignal]) -> Iterator[str]:
    for signal in signals:
        if not signal.is_later_than(page.checked_at):
            if signal.recall >= _HEEDED:
                yield (
                    f"{signal.url} shows {signal.recall:.1%} of changes and has given no signal "
                    "since the last visit, which puts the next one off."
                )
            continue
        heeded = signal.precision >= _HEEDED
        yield (
            f"A signal {'brings its visit forward' if heeded else 'is ignored'}: {signal.url} says "
            f"that it changed at {format_time(signal.date)}, and {signal.precision:.1%} of that "
            "source's signals have proved true."
        )


def _by_plan(
    page: PageRow, run: Mapping[str, Any], settings: Settings, kept_fresh: int
) -> Iterator[str]:
    cycle, policy, interval = run.get("cycle"), run.get("policy"), page.interval
    if not cycle or not interval:
        yield "No plan of its own is stored yet, so it is due about a cycle after its last visit."
        return
    longest = settings.max_interval or MAX_INTERVAL_CYCLES * cycle
    interval = min(interval, longest)
    # The cycle counts every page, but those that are gone or have no copy get no share.
    even = cycle * min(kept_fresh / (run.get("pages") or kept_fresh), 1) if kept_fresh else cycle
    if interval == float("inf"):
        yield "No visit is planned."
    else:
        yield (
            f"It is planned for a visit every {format_duration(interval)}; "
            f"an even share of the budget would be one every {format_duration(even)}."
        )
        if page.next_visit is not None and page.checked_at is not None:
            gap = page.next_visit - page.checked_at
            if gap > 0 and not interval / _ABOUT_AVERAGE < gap < interval * _ABOUT_AVERAGE:
                cause = ", since first revisits are spread out" if page.visits == 1 else ""
                yield f"This time it is due {format_duration(gap)} after its last visit{cause}."
    if policy in _BY_POLICY:
        yield _BY_POLICY[policy]
    elif policy and policy not in BUILT_IN_POLICIES:
        yield f"The plug-in policy {policy} gave it that share of the budget."
    else:
        yield _by_worth(page, interval, even, run.get("objective") or "freshness")
    if policy == "optimal" and page.rate is not None and is_guess(page.visits, page.changes):
        yield "Its rate is still a guess, drawn largely from its neighbours and its dates."
    if 0.99 * longest <= interval < float("inf"):
        yield "That is the longest interval allowed (--max-interval), which keeps it in view."


def _by_clock(host_notes: str | None) -> Iterator[str]:
    spans, quiet_days = hours_of(host_notes)
    if spans:
        yield (
            f"Its host's clock counts too: it mostly publishes from {' and from '.join(spans)} "
            "UTC, so the page falls due just afterwards."
        )
    if quiet_days:
        days = ", ".join(quiet_days)
        yield f"By its host's clock little changes on {days} (UTC), so visits wait for other days."


def _by_worth(page: PageRow, interval: float, even: float, objective: str) -> str:
    aim = "cuts the most age" if objective == "age" else "buys the most freshness"
    rule = f"Each request goes where it {aim}"
    weight = "" if page.weight == 1 else f" (at its weight of {page.weight:g})"
    if interval < even / _ABOUT_AVERAGE:
        return f"{rule}, and a visit here buys more than most{weight}."
    if interval <= even * _ABOUT_AVERAGE or page.rate is None:
        return f"{rule}, and a visit here buys about the average{weight}."
    if objective != "age" and page.rate * even > _HOPELESS:
        cause = "it changes so fast that a new copy would soon be stale again"
    else:
        cause = "it seldom changes, so its copy is probably still fresh"
        if page.rate * interval > 1:
            cause = "other pages count for more, or its host's limit leaves it few turns"
    return f"{rule}, and a visit here buys less than most{weight}: {cause}."
