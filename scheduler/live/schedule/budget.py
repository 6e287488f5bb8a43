"""Turns the settings, the size of the crawl and this worker's share into the planner's budget."""

import logging
from collections.abc import Sequence
from functools import partial
from math import isfinite
from typing import Any

from scheduler.core.reserve import Savings
from scheduler.live.cluster.membership import Share
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.threads import in_background
from scheduler.results.values import counted
from scheduler.settings import Settings
from scheduler.units import DAY, format_duration, format_rate
from store.database import Database
from store.run.loading import Totals
from store.run.start import StartingPoint, store_savings

log = logging.getLogger("recrawl")

_SHORTFALL = 0.9  # of the budget, below which the user is told
_LEAST_CEILING_SHARE = 0.01  # a worker without hosts may still read sources


def whole_budget(settings: Settings, pages: int) -> float:
    return settings.budget or max(pages, 1) / DAY


class RunBudget:
    """Keeps the planner's budget right as the crawl changes, and carries savings between runs."""

    def __init__(
        self,
        db: Database,
        settings: Settings,
        dispatcher: Dispatcher,
        start: StartingPoint,
        *,
        policies: Sequence[str],
    ) -> None:
        self._db, self._settings, self._dispatcher, self._start = db, settings, dispatcher, start
        self._planner, self._clock = dispatcher.schedule.planner, dispatcher.schedule.clock
        self._policies, self._arms = policies, len(policies)
        self._alone = dispatcher.schedule.membership.alone
        self.totals = start.totals
        self._share = Share(0.0, 1.0)
        self._weight = 0.0  # of this worker's pages
        self._started = self._visits_began = self._shortfall_told = False
        self._apply()

    @property
    def whole(self) -> float:
        """For each arm, over all workers."""
        return whole_budget(self._settings, self.totals.pages)

    def for_sources(self) -> float:
        """Nothing until visits have begun, or a reread would take a short run's only turn."""
        return self.whole if self._visits_began else 0.0

    @property
    def _ceiling(self) -> float:
        return self._settings.ceiling(self.whole * self._arms)

    @property
    def _reachable(self) -> float | None:
        plan = self._planner.last_plan
        return plan.reachable if plan and isfinite(plan.reachable) and self._alone else None

    def set_share(self, share: Share) -> None:
        if share != self._share:
            self._share = share
            self._apply()

    def set_totals(self, totals: Totals) -> None:
        was_empty, self.totals = not self.totals.pages, totals
        if was_empty:
            self.announce()
        self._apply()

    def note_pages(self) -> None:
        """This worker's pages have changed."""
        self._weight = self._planner.tracked_weight()
        self._apply()

    def note_plan(self) -> None:
        """A plan has been installed, which says how much of the budget the hosts allow."""
        self._visits_began = self._started
        wanted = self._planner.budget * self._arms
        reachable = self._reachable or wanted
        if reachable < _SHORTFALL * wanted and not self._shortfall_told:
            self._shortfall_told = True
            log.warning(
                "the hosts' delays allow only %s of the budget of %s; the rest goes unspent",
                format_rate(reachable),
                format_rate(wanted),
            )
        self._dispatcher.wake()

    def _apply(self) -> None:
        probe_share = self._settings.probe_share
        usable = min(self.whole, self._ceiling / self._arms)
        # Probes pick pages by weight over the whole crawl, whoever holds them.
        of_weight = min(self._weight / self.totals.weight, 1.0) if self.totals.weight else 0.0
        probes = usable * probe_share * (1.0 if self._alone else of_weight)
        visits = usable * (1 - probe_share) * self._share.visits
        cycle = max(self.totals.pages, 1) / usable
        self._planner.set_budget(visits + probes, cycle, self._clock.now(), probes * self._arms)
        self._dispatcher.set_ceiling(self._ceiling * max(self._share.ceiling, _LEAST_CEILING_SHARE))
        self._dispatcher.wake()

    async def claim_savings(self) -> None:
        """Before `start`, or else a run killed before its first record could spend them twice."""
        if not self._started and self._saves_up and self._start.savings:
            await in_background(partial(store_savings, self._db, {}))

    def start(self) -> None:
        """Begin to earn, once there are pages to spend on. Later calls do nothing."""
        if not self._started:
            self._started, now, last_paid = True, self._clock.now(), self._start.last_paid
            self._planner.start(now, last_paid)
            if self._keeps_savings and last_paid is not None:
                saved = Savings(**self._start.savings) if self._start.savings else None
                self._planner.restore_savings(saved, last_paid, now)

    async def store_savings(self) -> None:
        if self._keeps_savings:
            savings = self._planner.savings(self._clock.now())
            await in_background(partial(store_savings, self._db, savings._asdict()))

    @property
    def _saves_up(self) -> bool:
        """For later runs. The stored savings are the crawl's, and never an A/B test's."""
        return self._settings.save_up > 0 and self._arms == 1

    @property
    def _keeps_savings(self) -> bool:
        even = self._settings.sync_points == "even"
        saves = self._planner.uses_reserve or self._saves_up
        return self._started and self._alone and even and saves

    def announce(self) -> None:
        if pages := self.totals.pages:
            log.info(
                "crawling %s with %s on %s: a cycle takes %s",
                counted(pages, "page"),
                " and ".join(self._policies),
                format_rate(self.whole) + " each" * (self._arms > 1),
                format_duration(pages / self.whole),
            )
        if self._ceiling < self.whole * self._arms:
            log.warning("--max-rate holds the crawl to %s", format_rate(self._ceiling))

    def describe(self) -> dict[str, Any]:
        """What `status` shows of the run."""
        reachable = self._reachable
        return {
            "policy": self._settings.policy,
            "objective": self._settings.objective,
            "budget": self.whole,
            "cycle": self._planner.cycle,
            "pages": self.totals.pages,
            # It moves with every latency; three digits spare the database most writes.
            "reachable": float(f"{reachable:.3g}") if reachable else None,
            "probe_share": self._settings.probe_share,
        }
