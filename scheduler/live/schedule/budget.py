"""Turns the settings, the size of the crawl and this worker's share into the planner's budget."""

import logging
from collections.abc import Sequence
from math import isfinite
from typing import Any

from scheduler.core.pacer import most_accrued
from scheduler.live.cluster.membership import Share
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.schedule.shortfalls import (
    HostNeeds,
    budget_shortfall,
    sure_cost,
)
from scheduler.model.budget import MOST_FOR_SURE_INTERVALS
from scheduler.results.values import counted
from scheduler.settings import Settings
from scheduler.units import DAY, HOUR, format_duration, format_rate
from store.accounts import Terms
from store.run.loading import Totals
from store.run.start import StartingPoint

log = logging.getLogger("recrawl")

_SHORTFALL = 0.9  # of the budget, below which the user is told
_SHORT_RUN, _WORTH_A_HINT = HOUR, 2
_LEAST_CEILING_SHARE = 0.01  # a worker without hosts may still read sources


def whole_budget(
    settings: Settings, pages: int, sure_pages: int = 0, cost_of_sure: float = 0.0
) -> float:
    """By default one visit a page a day, and for pages with sure intervals what those cost."""
    for_sure = cost_of_sure / MOST_FOR_SURE_INTERVALS
    return settings.budget or (pages - sure_pages) / DAY + for_sure or 1 / DAY


def accrual_terms(settings: Settings, totals: Totals, arms: int = 1) -> Terms:
    """How the crawl's account grows, for all its workers and arms together."""
    pages = totals.pages
    whole = whole_budget(settings, pages, totals.sure_pages, sure_cost(totals))
    rate = min(whole, settings.ceiling(whole * arms) / arms)
    return Terms(rate * arms, most_accrued(settings, rate, max(pages, 1) / rate) * arms)


class RunBudget:
    """Keeps the planner's budget right as the crawl changes, and starts it from the account."""

    def __init__(
        self,
        settings: Settings,
        dispatcher: Dispatcher,
        start: StartingPoint,
        *,
        policies: Sequence[str],
    ) -> None:
        self._settings, self._dispatcher, self._start = settings, dispatcher, start
        self._planner, self._clock = dispatcher.schedule.planner, dispatcher.schedule.clock
        self._policies, self._arms = policies, len(policies)
        self._alone = dispatcher.schedule.membership.alone
        self.totals, self._began = start.totals, self._clock.now()
        self._share = Share(0.0, 1.0)
        self._weight = 0.0  # of this worker's pages
        self._started = self._shortfall_told = False
        self._warnings: dict[str, str] = {}  # by code
        self._host_needs = HostNeeds(dispatcher.schedule, settings)
        self._quiet = True  # until `announce`
        self._apply()

    @property
    def whole(self) -> float:
        """For each arm, over all workers."""
        totals = self.totals
        return whole_budget(self._settings, totals.pages, totals.sure_pages, sure_cost(totals))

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
        self._apply()
        if was_empty:
            self.announce()

    def take_budget(self, budget: float | None) -> bool:
        """An edited one. Workers must agree on theirs, so one of several takes none."""
        if self.is_shared:
            return False
        self._settings = self._settings.model_copy(update={"budget": budget})
        self._apply()
        return True

    def warn(self, code: str, message: str | None) -> None:
        """For `status`, until it is taken back with None. The log gets the first of a spell."""
        if message is None:
            self._warnings.pop(code, None)
            return
        if code not in self._warnings and not self._quiet:
            log.warning("%s", message)
        self._warnings[code] = message

    def note_pages(self) -> None:
        """This worker's pages have changed."""
        self._weight = self._planner.tracked_weight()
        self._host_needs = HostNeeds(self._dispatcher.schedule, self._settings)
        self._apply()

    def note_plan(self) -> None:
        """A plan has been installed, which says how much of the budget the hosts allow."""
        self.warn("host-too-slow", self._host_needs.shortfall())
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
        terms = accrual_terms(self._settings, self.totals, self._arms)
        self._dispatcher.write_ahead.terms, usable = terms, terms.rate / self._arms
        self.warn("budget-too-small", budget_shortfall(self._settings, self.totals, usable))
        self._stretch = max(round(sure_cost(self.totals) / MOST_FOR_SURE_INTERVALS / usable, 6), 1)
        self._planner.sure.stretch_by(self._stretch, self._clock.now())
        usable -= self.totals.sure_rate / self._stretch
        # Probes pick pages by weight over the whole crawl, whoever holds them.
        of_weight = min(self._weight / self.totals.weight, 1.0) if self.totals.weight else 0.0
        probes = usable * probe_share * (1.0 if self._alone else of_weight)
        visits = usable * (1 - probe_share) * self._share.visits
        cycle = max(self.totals.pages - self.totals.sure_pages or self.totals.pages, 1) / usable
        self._planner.set_budget(visits + probes, cycle, self._clock.now(), probes * self._arms)
        self._dispatcher.set_ceiling(self._ceiling, max(self._share.ceiling, _LEAST_CEILING_SHARE))
        self._dispatcher.wake()

    def start(self) -> None:
        """Begin to earn, once there are pages to spend on. Later calls do nothing.

        A worker that joins others leaves the account alone, since they may be spending it.
        """
        if not self._started:
            self._started, now = True, self._clock.now()
            account = self._start.account.at(now, self._dispatcher.write_ahead.terms)
            leads = self._dispatcher.schedule.membership.leader
            unspent = account.unspent if leads else min(account.unspent, 0.0) * self._share.visits
            self._planner.start(now, unspent, account.reserve * leads)

    def unspent(self, paid: int) -> float:
        """What the account holds after so many paid requests, as far as this run knows."""
        terms = self._dispatcher.write_ahead.terms
        account = self._start.account.at(self._began, terms)
        return account._replace(unspent=account.unspent - paid).at(self._clock.now(), terms).unspent

    def point_to_once(self, paid: int) -> None:
        """At the end of a steady run that was too short for the budget that had accrued."""
        rate, ran = self._dispatcher.write_ahead.terms.rate, self._clock.now() - self._began
        left = int(self.unspent(paid) - self._settings.save_up * rate)
        if ran < _SHORT_RUN and left > max(paid, 2 * ran * rate, _WORTH_A_HINT):
            log.warning(
                "this run spent %s, and left %s that had accrued while the crawl was stopped; "
                "from cron, use `recrawl run --once`, which spends them",
                counted(paid, "request"),
                f"{left:,}",
            )

    @property
    def is_shared(self) -> bool:
        """Whether other workers have a part of it."""
        return 0 < self._share.visits < 1

    def announce(self) -> None:
        if pages := self.totals.pages:
            log.info(
                "crawling %s with %s on %s: a cycle takes %s",
                counted(pages, "page"),
                " and ".join(self._policies),
                format_rate(self.whole) + " each" * (self._arms > 1),
                format_duration(
                    self._planner.cycle if self.totals.sure_pages else pages / self.whole
                ),
            )
        if self._quiet:
            self._quiet = False
            for message in self._warnings.values():
                log.warning("%s", message)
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
            "sure_stretch": self._stretch,
            "warnings": dict(self._warnings),
        }
