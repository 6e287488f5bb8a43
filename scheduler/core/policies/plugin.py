"""Users' own policies: the public protocol, and the policy that puts one to work."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scheduler.core.learning.columns import chunks, grown
from scheduler.core.policies.policy import Policy, Situation
from scheduler.core.snapshot import Evidence, Floats, Indexes
from scheduler.errors import RecrawlError
from scheduler.model.demand import Demand, share_demand
from scheduler.plugins import describe_fault, policy_class
from scheduler.settings import Objective

_REMEMBERED = 32  # revisits of each page
_LEAST = 1e-24  # stands in for a share of 0, against the greatest


@dataclass(frozen=True, slots=True, kw_only=True)
class ObservedPages:
    """What a crawl has observed, in arrays with a row for each page. Times are seconds.

    They are copies, which a policy may change or keep. From one call to the next, a row need not
    stand for the same page.
    """

    weight: NDArray[np.float64]
    rate: NDArray[np.float64]  # changes a second, as recrawl estimates them from the visits
    elapsed: NDArray[np.float64]  # since the last good visit
    # These two have a column for each of the latest revisits, the newest last. Where a page has
    # had fewer, its first columns hold 0 and False.
    gaps: NDArray[np.float32]  # since the visit before
    changed: NDArray[np.bool_]
    budget: float  # visits a second, for all these pages together


class PolicyPlugin(Protocol):
    """A policy of your own: a class that is made without arguments, and has this one method."""

    def shares(self, pages: ObservedPages) -> ArrayLike:
        """For each page, a number of 0 or more. The budget is shared out in proportion."""


class PluggedIn(Policy):
    """The policy that asks a plug-in, whose code is not imported before the first plan."""

    UNSAVED = ("_plugin",)

    def __init__(self, name: str, objective: Objective) -> None:
        super().__init__(objective)
        self._name = name
        self._plugin: PolicyPlugin | None = None
        self._gaps = np.zeros((0, _REMEMBERED), np.float32)
        self._changed = np.zeros((0, _REMEMBERED), np.bool_)

    def learn(self, evidence: Evidence, pages: int, cycle: float) -> None:
        self._gaps, self._changed = grown(self._gaps, pages), grown(self._changed, pages)
        order = np.argsort(evidence.page, kind="stable")
        page = evidence.page[order]
        column = _REMEMBERED - np.searchsorted(page, page, "right") + np.arange(len(page))
        kept = column >= 0
        visited, count = np.unique(page, return_counts=True)
        for past, new in ((self._gaps, evidence.gap), (self._changed, evidence.changed)):
            for part in chunks(len(visited)):
                source = np.minimum(np.arange(_REMEMBERED) + count[part, None], _REMEMBERED - 1)
                past[visited[part]] = past[visited[part, None], source]
            past[page[kept], column[kept]] = new[order[kept]]

    def forget(self, pages: Indexes) -> None:
        self._gaps[pages], self._changed[pages] = 0, False

    def horizon(self, situation: Situation, staleness: float) -> float:
        return 1 / 8  # it should see most visits before the next

    def demand(self, situation: Situation) -> Demand:
        rows = np.arange(len(self._gaps))[situation.pages]
        pages = ObservedPages(
            weight=situation.weight.copy(),
            rate=situation.beliefs.rate / situation.unit,
            elapsed=situation.elapsed.astype(np.float64) * situation.unit,
            gaps=self._gaps[rows],
            changed=self._changed[rows],
            budget=situation.budget / situation.unit,
        )
        shares = self._checked(self._ask(pages), len(rows))
        shares = np.maximum(shares / (shares.max() or 1.0), _LEAST)
        # With a mean of 1, whatever the plug-in's scale, workers share the budget by their pages.
        return share_demand(shares / shares.mean())

    def _ask(self, pages: ObservedPages) -> object:
        make = type(self._plugin) if self._plugin is not None else policy_class(self._name)
        try:
            if self._plugin is None:
                self._plugin = make()
            return self._plugin.shares(pages)
        except (Exception, SystemExit) as error:
            raise self._failure(f"raised {describe_fault(error)}") from error

    def _checked(self, answer: object, pages: int) -> Floats:
        wanted = f"one number of 0 or more for each of the {pages:,} pages"
        try:
            given = np.array(answer)
        except Exception:
            given = np.array(None)
        if given.dtype.kind not in "biuf":
            what = "None" if answer is None else f"a {type(answer).__name__} that holds no numbers"
            raise self._failure(f"returned {what}, and not {wanted}")
        if given.shape != (pages,):
            what = f"the shape {given.shape}" if given.ndim else "a single number"
            raise self._failure(f"returned {what}, and not {wanted}")
        shares = given.astype(np.float64)
        if len(bad := np.flatnonzero(~np.isfinite(shares) | (shares < 0))):
            raise self._failure(f"returned {shares[bad[0]]} in row {bad[0]}, and not {wanted}")
        return shares

    def _failure(self, what: str) -> RecrawlError:
        return RecrawlError(f"the policy {self._name} {what}; mend it, or give another --policy")
