"""Where the intervals that the user has fixed cost more than the budget or a host allows."""

from math import ceil, floor, inf, log10

import numpy as np

from scheduler.live.schedule.state import Schedule
from scheduler.model.budget import MOST_FOR_SURE_INTERVALS
from scheduler.results.values import counted
from scheduler.settings import Settings
from scheduler.units import DAY, format_duration, format_rate
from store.run.loading import Totals

_TOLERANCE = 1.01
_HOSTS_NAMED = 3


def sure_cost(totals: Totals) -> float:
    """The requests a second for sure visits, and for the daily robots.txt that they wait on."""
    return totals.sure_rate + min(totals.sure_hosts / DAY, totals.sure_rate)


def budget_shortfall(settings: Settings, totals: Totals, budget: float) -> str | None:
    """`budget` is what may be spent in all, on each arm."""
    longest, others = settings.max_interval or inf, totals.pages - totals.sure_pages
    for_others = others / longest / (1 - settings.probe_share)
    for_sure = sure_cost(totals) / MOST_FOR_SURE_INTERVALS
    needed = max(for_sure, totals.sure_rate + for_others)
    if needed <= budget * _TOLERANCE:
        return None
    if for_sure > budget * _TOLERANCE:
        problem = (
            f"The sure intervals of {counted(totals.sure_pages, 'page')} cost "
            f"{format_rate(sure_cost(totals))} with robots.txt, and may take "
            f"{MOST_FOR_SURE_INTERVALS:.0%} of the budget of {format_rate(budget)}, so each is "
            f"{for_sure / budget:.3g} times as long."
        )
    else:
        round_of_all = longest * for_others / (budget - totals.sure_rate)
        problem = (
            f"The budget of {format_rate(budget)} cannot visit {counted(others, 'page')} every "
            f"{format_duration(longest)} (--max-interval); a round takes "
            f"{format_duration(round_of_all)}."
        )
    ceiling = ", and a --max-rate to match," * (settings.ceiling(needed) < needed)
    return f"{problem} A budget of {format_rate(_rounded_up(needed))}{ceiling} would do."


class HostNeeds:
    """The visits a second that the fixed intervals ask of each host, against what it allows."""

    def __init__(self, schedule: Schedule, settings: Settings) -> None:
        """It holds for the pages that the schedule has now."""
        self._schedule, planner, longest = schedule, schedule.planner, settings.max_interval or inf
        self._need = np.zeros(0)
        if longest < inf or planner.sure.every:
            self._need = np.array([notes.pages / longest for notes in schedule.hosts.notes])
            for page, every in planner.sure.every.items():
                self._need[planner.host_of(page)] += 1 / every - 1 / longest

    def shortfall(self) -> str | None:
        """By the delays alone, so that the message does not move with every latency."""
        planner, _, _, hosts, _ = self._schedule
        load = self._need * np.array(planner.hosts.delay[: len(self._need)])
        short = np.flatnonzero(load > _TOLERANCE)
        sentences = [
            f"{hosts.notes[host].name} allows {format_rate(self._need[host] / load[host])}, but "
            f"the intervals set for its pages need {format_rate(self._need[host])}, that is, a "
            f"delay below {format_duration(1 / self._need[host])}."
            for host in short[np.argsort(-load[short])][:_HOSTS_NAMED].tolist()
        ]
        if not sentences:
            return None
        if (more := len(short) - len(sentences)) > 0:
            sentences.append(f"So it is with {counted(more, 'more host')}.")
        remedy = "lengthen `every` or --max-interval, or lower the delay if the host allows it"
        return f"{' '.join(sentences)} No budget can help: {remedy}."


def _rounded_up(per_second: float) -> float:
    """To the three digits that are shown, so that the budget that is named is enough."""
    unit = 1.0 if per_second >= 1 else DAY
    step = min(10.0 ** (floor(log10(per_second * unit)) - 2), 1.0)
    return ceil(per_second * unit / step - 1e-9) * step / unit
