"""A crawl's status in words: the answer, the main figures, and what needs attention."""

from collections.abc import Iterator, Sequence

from scheduler.results.status import kept_fresh, with_copy
from scheduler.results.types import Status
from scheduler.results.values import cause_alone
from scheduler.urls import readable, readable_host
from scheduler.views import wording
from scheduler.views.rendering import Answer, ShownNotice, Tile, link
from scheduler.views.wording import count, duration, number, pace, percent, percent_range

STATE_MEANINGS = {
    "ok": "kept fresh",
    "new": "not fetched yet",
    "unstable": "never the same",
    "failing": "errors",
    "suspect": "doubtful replies",
    "gone": "404 or 410",
    "moved": "redirected",
    "disallowed": "by robots.txt",
    "paused": "by you",
}

_WITHOUT_COPY = {
    "gone": "the server says that there is no such page",
    "disallowed": "robots.txt forbids fetching",
    "moved": "moved to another URL",
    "paused": "paused before the first visit",
}
_ABOUT = {
    "probes-failing": link("pages", state="failing,suspect"),
    "suspect-pages": link("pages", state="suspect"),
    "budget-unspent": "hosts",
    "validators-distrusted": "hosts",
    "validators-ignored": "hosts",
    "unlisted-kept": "sources",
    "select-unmatched": "rules",
}

_WIDEST_USEFUL_INTERVAL = 0.3
_MANY_WITHOUT_COPY = 0.1  # of the pages; then that is the news, and not the freshness of the rest
_LONGEST_CAUSE = 120
_MOST_NAMED = 3


def answer(status: Status, since: float | None = None) -> Answer:
    """For a crawl that has pages."""
    pages = count(status["pages"], "page")
    if not status["requests"]["total"] and since is not None:
        return Answer(
            f"Nothing was fetched in the last {_span(since)}.", "Choose a longer time to see more."
        )
    waiting = status["states"]["new"]
    if waiting == status["pages"]:
        remedy = "Fetching has begun." if _is_going(status) else "`recrawl run` fetches them."
        return Answer(f"Your crawl of {pages} has no copy yet.", remedy)
    kept = kept_fresh(status)
    if not kept or (kept == status["states"]["failing"] and not _any_figure(status)):
        return Answer(
            "No page is being kept fresh.",
            "The reasons are counted below, and the list of pages gives each page’s.",
        )
    copy = f"copy of {count(kept, 'page')}"
    if since is not None:
        subject = f"In the last {_span(since)}, your {copy} was"
    else:
        subject = f"Your {copy} {'has been' if _is_going(status) else 'was'}"
    headline, detail = _how_fresh(status, subject)
    rest = f" The first copy of {count(waiting, 'more page')} is still to come." if waiting else ""
    copies, lacking = with_copy(status), status["without_copy"]
    if sum(lacking.values()) - lacking["new"] >= _MANY_WITHOUT_COPY * status["pages"]:
        news = f"{number(copies)} of your {pages} {'has' if copies == 1 else 'have'} a copy."
        return Answer(news, f"{headline} {detail}{rest}")
    return Answer(headline, detail + rest)


def _is_going(status: Status) -> bool:
    return status["running"] or status["open_tickets"] is not None


def tiles(status: Status) -> list[Tile]:
    if not status["pages"]:
        return []
    freshness, age, requests = status["freshness"], status["age"], status["requests"]
    measured, budget = freshness["measured"] is not None, status["budget_per_day"]
    ages = wording.duration_range(age["measured_low_s"], age["measured_high_s"])
    return [
        Tile("With a copy", number(with_copy(status)), f"of {count(status['pages'], 'page')}"),
        Tile(
            "Measured freshness",
            percent(freshness["measured"]),
            percent_range(freshness["low"], freshness["high"]) if measured else "no probe yet",
            "freshness.measured",
        ),
        Tile(
            "Predicted",
            percent(freshness["predicted"]),
            "for the visits made",
            "freshness.predicted",
        ),
        Tile("Planned", percent(freshness["planned"]), "for the visits due", "freshness.planned"),
        Tile(
            "Predicted age",
            wording.brief(duration(age["predicted_s"])),
            f"measured {wording.brief(ages)}" if measured else "",
            "age.predicted_s",
        ),
        Tile(
            "Pace",
            pace(status["pace_per_day"], wording.reads_by_second(budget or 0)),
            f"of a budget of {pace(budget)}" if budget else "",
            "pace_per_day",
        ),
        Tile(
            "Requests",
            number(requests["total"]),
            f"{count(status['changes'], 'change')} found",
            "requests.total",
        ),
    ]


def notices(status: Status, causes: Sequence[tuple[str, int]] = ()) -> list[ShownNotice]:
    """`causes` are the commonest errors of the failing pages, with their counts."""
    found = [ShownNotice(each["message"], _ABOUT.get(each["code"])) for each in status["warnings"]]
    for state, words in _WITHOUT_COPY.items():
        if amount := status["without_copy"][state]:
            text = f"{count(amount, 'page')} with no copy: {words}."
            found.append(ShownNotice(text, link("pages", state=state)))
    if failing := status["states"]["failing"]:
        why = ", ".join(f"{cause[:_LONGEST_CAUSE]} ({number(amount)})" for cause, amount in causes)
        text = f"{count(failing, 'page')} could not be fetched at the last try{why and ': '}{why}."
        found.append(ShownNotice(text, link("pages", state="failing")))
    return [*found, *_host_notices(status), *_source_notices(status)]


def _host_notices(status: Status) -> Iterator[ShownNotice]:
    down = status["down_hosts"]
    for host in down[:_MOST_NAMED]:
        text = (
            f"{readable_host(host['host'])} has been {wording.host_trouble(host['reason'])} since "
            f"{_time(host['since'])}: {host['reason'][:_LONGEST_CAUSE]}. "
        )
        if not _is_going(status):
            text += "The next run tries it again."
        else:
            text += f"The next try is {f'at {_time(at)}' if (at := host['next_try']) else 'due'}."
        yield ShownNotice(text, link("pages", host=host["host"]))
    if len(down) > _MOST_NAMED:
        yield ShownNotice(
            f"Requests fail on {count(len(down) - _MOST_NAMED, 'more host')}.", "hosts"
        )
    told = {host["host"] for host in down}
    if paused := [host["host"] for host in status["paused_hosts"] if host["host"] not in told]:
        more = [count(len(paused) - _MOST_NAMED, "other")] * (len(paused) > _MOST_NAMED)
        names = wording.listed([*map(readable_host, paused[:_MOST_NAMED]), *more])
        yield ShownNotice(f"Requests to {names} are paused.", "hosts")


def _source_notices(status: Status) -> Iterator[ShownNotice]:
    sources = status["failing_sources"]
    for source in sources[:_MOST_NAMED]:
        url, cause = readable(source["url"]), cause_alone(source["url"], source["error"])
        yield ShownNotice(f"The {source['kind']} {url} cannot be read: {cause}", "sources")
    if len(sources) > _MOST_NAMED:
        yield ShownNotice(
            f"{count(len(sources) - _MOST_NAMED, 'more source')} cannot be read.", "sources"
        )


def _time(iso: str) -> str:
    return iso[:19].replace("T", " ")


def facts(status: Status) -> dict[str, str]:
    time, requests = status["time"], status["requests"]
    return {
        "Policy": status["policy"] or wording.UNKNOWN,
        "Objective": status["objective"] or wording.UNKNOWN,
        "Budget": pace(status["budget_per_day"]),
        "Cycle": duration(status["cycle_s"]),
        "Answered 304": number(requests["not_modified"]),
        "Errors": number(requests["errors"]),
        "From": _time(time["start"] or wording.UNKNOWN),
        "To": _time(time["end"] or wording.UNKNOWN),
        "Running time": duration(time["covered_s"]),
        "Not covered": duration(time["not_covered_s"]) if time["not_covered_s"] >= 1 else "none",
    }


def _how_fresh(status: Status, subject: str) -> Answer:
    freshness = status["freshness"]
    measured, predicted = freshness["measured"], freshness["predicted"]
    low, high = freshness["low"], freshness["high"]
    model = "" if predicted is None else f" The model predicts {percent(predicted)}."
    if measured is None or low is None or high is None:
        if predicted is None:
            return Answer(
                "It is too early to say how fresh your copy is.",
                "The figures appear once pages have been revisited.",
            )
        return Answer(
            f"{subject} about {percent(predicted)} fresh, by the model.",
            "No probe has checked that prediction yet.",
        )
    probes = count(freshness["probes"], "random probe")
    if high - low > _WIDEST_USEFUL_INTERVAL:
        return Answer(
            f"{subject} between {percent(low)} and {percent(high)} fresh.",
            f"That is the 95% interval from {probes}; more will narrow it.{model}",
        )
    if any(warning["code"] == "model-disagrees" for warning in status["warnings"]):
        model = f" The model disagrees: it predicts {percent(predicted)}."
    elif predicted is not None:
        model = f" The model agrees: it predicts {percent(predicted)}."
    return Answer(
        f"{subject} {percent(measured)} fresh.",
        f"Measured by {probes}, with a 95% interval of {percent_range(low, high)}.{model}",
    )


def _any_figure(status: Status) -> bool:
    return (status["freshness"]["measured"], status["freshness"]["predicted"]) != (None, None)


def _span(seconds: float) -> str:
    return duration(seconds).removeprefix("1 ")
