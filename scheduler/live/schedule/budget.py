"""Turns the settings, the size of the crawl and this worker's share into the planner's budget."""

import logging
from math import isfinite
from typing import Any

import numpy as np

from scheduler.core.planner import Planner
from scheduler.live.cluster.membership import Share
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.results.values import counted
from scheduler.settings import Settings
from scheduler.units import DAY, format_duration, format_rate
from store.run.loading import Totals

log = logging.getLogger("recrawl")

_SHORTFALL = 0.9  # of the budget, below which the user is told
_LEAST_CEILING_SHARE = 0.01  # a worker without hosts may still read sources


def whole_budget(settings: Settings, pages: int) -> float:
    return settings.budget or max(pages, 1) / DAY


class Budgeting:
    def __init__(
        self, settings: Settings, totals: Totals, planner: Planner, dispatcher: Dispatcher
    ) -> None:
        self._settings, self._planner, self._dispatcher = settings, planner, dispatcher
        self.totals = totals
        self.share = Share(0.0, 1.0)
        self.alone = True
        self._weight = 0.0  # of this worker's pages
        self._shortfall_told = False

    @property
    def budget(self) -> float:
        """For each arm, over all workers."""
        return whole_budget(self._settings, self.totals.pages)

    @property
    def _ceiling(self) -> float:
        return self._settings.ceiling(self.budget * len(self._planner.arms))

    def weigh(self) -> None:
        """Call this when the worker's pages have changed."""
        tracked = np.frombuffer(bytes(self._planner.tracked), np.bool_)
        self._weight = float(np.array(self._planner.weight) @ tracked)

    def apply(self, now: float) -> None:
        arms, probe_share = len(self._planner.arms), self._settings.probe_share
        usable = min(self.budget, self._ceiling / arms)
        # Probes pick pages by weight over the whole crawl, whoever holds them.
        of_weight = min(self._weight / self.totals.weight, 1.0) if self.totals.weight else 0.0
        probes = usable * probe_share * (1.0 if self.alone else of_weight)
        visits = usable * (1 - probe_share) * self.share.visits
        cycle = max(self.totals.pages, 1) / usable
        self._planner.set_budget(visits + probes, cycle, now, probes * arms)
        self._dispatcher.set_ceiling(self._ceiling * max(self.share.ceiling, _LEAST_CEILING_SHARE))
        self._dispatcher.wake()

    def announce(self, policies: str) -> None:
        pages = self.totals.pages
        if pages:
            log.info(
                "crawling %s with %s on %s: a cycle takes %s",
                counted(pages, "page"),
                policies,
                format_rate(self.budget) + " each" * (len(self._planner.arms) > 1),
                format_duration(pages / self.budget),
            )
        if self._ceiling < self.budget * len(self._planner.arms):
            log.warning("--max-rate holds the crawl to %s", format_rate(self._ceiling))

    def tell_shortfall(self) -> None:
        wanted = self._planner.budget * len(self._planner.arms)
        reachable = self._reachable or wanted
        if reachable < _SHORTFALL * wanted and self.alone and not self._shortfall_told:
            self._shortfall_told = True
            log.warning(
                "the hosts' delays allow only %s of the budget of %s; the rest goes unspent",
                format_rate(reachable),
                format_rate(wanted),
            )

    @property
    def _reachable(self) -> float | None:
        made = self._planner.replanned
        return made.reachable if made and isfinite(made.reachable) else None

    def describe(self) -> dict[str, Any]:
        """What `status` shows of the run."""
        reachable = self._reachable if self.alone else None
        return {
            "policy": self._settings.policy,
            "objective": self._settings.objective,
            "budget": self.budget,
            "cycle": self._planner.cycle,
            "pages": self.totals.pages,
            # It moves with every latency; three digits spare the database most writes.
            "reachable": float(f"{reachable:.3g}") if reachable else None,
            "probe_share": self._settings.probe_share,
        }
