"""What would make a crawl fresher, in plain words. A run works out the figures and stores them."""

from typing import NamedTuple

from scheduler.results.types import Status, StatusAdvice
from scheduler.results.values import counted
from scheduler.units import DAY, format_duration, format_rate
from store.database import Database
from store.facts import get_fact

ADVICE_FACT = "advice"

_SAVED_CYCLES = 3
_GREATEST_CLAIM = 0.9
_DRIFT = 0.25  # of the cycle, beyond which the figures are about another crawl


class StoredRemedy(NamedTuple):
    """A remedy as `status` needs it."""

    code: str
    gain: float  # the share of the staleness that it would end
    hosts: int  # how many it concerns, unless it is for the whole crawl
    host: str  # of those, the one that would gain most


def read_advice(db: Database, status: Status) -> list[StatusAdvice]:
    stored, cycle = get_fact(db, ADVICE_FACT), status["cycle_s"]
    if not (stored and cycle and status["pages"]) or stored["policy"] != status["policy"]:
        return []
    if abs(stored["cycle"] / cycle - 1) > _DRIFT:
        return []
    budget = (status["budget_per_day"] or 0.0) / DAY
    remedies = map(StoredRemedy._make, stored["remedies"])
    return [{"code": one.code, "message": _message(one, budget, cycle)} for one in remedies]


def _message(remedy: StoredRemedy, budget: float, cycle: float) -> str:
    cut = f"would cut staleness by about {min(round(remedy.gain, 1), _GREATEST_CLAIM):.0%}"
    hosts = remedy.host + f" and {counted(remedy.hosts - 1, 'other host')}" * (remedy.hosts > 1)
    allowance = format_duration(_SAVED_CYCLES * cycle).replace(" ", "")
    return {
        "save-up": (
            f"Many pages have changed at once. If that goes on, saving up {cut}, for the same "
            f"budget. Run with --save-up {allowance}, if the hosts can take requests in bursts."
        ),
        "use-optimal": f"Running with --policy optimal {cut}, for the same budget.",
        "raise-budget": f"Twice the budget, {format_rate(2 * budget)}, {cut}.",
        "lower-delay": (
            f"The delay between requests holds back {hosts}. Twice the pace there {cut}. Lower "
            "--host-delay or the host's own delay, if its owner and its Crawl-delay allow it."
        ),
        "add-sitemap": (
            f"No sitemap or feed dates the pages of {hosts}. A sitemap with a true lastmod {cut}, "
            "for the same budget. If the site can offer one, give it to `recrawl add --sitemap`."
        ),
    }[remedy.code]
