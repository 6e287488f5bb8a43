"""What a budget would buy for given or learnt rates, and what a target freshness would cost."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypedDict

import numpy as np

from scheduler.core.learning.history import is_guess
from scheduler.core.planner import MAX_INTERVAL_CYCLES
from scheduler.errors import InputError
from scheduler.inputs.rates_file import Rates
from scheduler.model.allocation import POLICIES
from scheduler.model.budget import Problem
from scheduler.model.closed_forms import Floats, expected, page_age, page_freshness
from scheduler.results.stored import Database, remembered_settings
from scheduler.results.values import finite, per_day
from scheduler.rules import RuleBook
from scheduler.settings import Settings, make_settings
from scheduler.units import DAY
from store.reads.estimates import StoredRate, stored_rates


class PolicyPlan(TypedDict):
    """What one policy would spend, and the freshness and age that it would give."""

    policy: str
    budget_per_day: float | None  # None where no budget reaches the target
    spent_per_day: float | None  # less than the budget where the hosts' limits bind
    freshness: float | None  # where no budget reaches the target, the most that can be had
    age_s: float | None


class HostAtLimit(TypedDict):
    """A host whose delay allows fewer visits than the plan would give it."""

    host: str
    pages: int
    delay_s: float
    cap_per_day: float | None
    staleness: float  # its pages' part of the mean staleness


class PagePlan(TypedDict):
    """The visits that a plan gives one page, and what they buy."""

    page: str
    change_rate_per_day: float | None
    rate_is_guess: bool
    fetch_rate_per_day: float | None
    freshness: float
    age_s: float | None


class BudgetPlan(PolicyPlan):
    """A plan as `recrawl plan --json` prints it."""

    objective: str
    target_freshness: float | None
    pages_without_estimate: int
    policies: list[PolicyPlan]
    limiting_hosts: list[HostAtLimit]  # the stalest first
    pages: list[PagePlan]


class PagesToPlan(NamedTuple):
    """The pages that a budget is to be shared among, with their hosts' delays."""

    rates: Rates
    delay: Floats  # for each host
    learnt: bool = False
    without_estimate: int = 0
    guessed: Sequence[bool] = ()  # for each page, where the rates are learnt


def given_pages(rates: Rates, settings: Settings) -> PagesToPlan:
    """Pages on no named host are held to a delay only if one was asked for."""
    asked = "host_delay" in settings.model_fields_set
    delays = [_delay(host, settings) if host or asked else 0.0 for host in rates.hosts]
    return PagesToPlan(rates, np.array(delays))


def crawl_pages(db: Database, settings: Settings) -> PagesToPlan:
    return learnt_pages(stored_rates(db), settings, last_runs_delay(db))


def last_runs_delay(db: Database) -> Settings:
    return make_settings({"host_delay": remembered_settings(db).get("host_delay")})


def learnt_pages(rows: list[StoredRate], settings: Settings, last_run: Settings) -> PagesToPlan:
    """A page without an estimate is given the median of the others."""
    if not rows:
        raise InputError("the crawl has no pages to plan for; add some, or give --rates FILE")
    rate = np.array([row.rate for row in rows], dtype=np.float64)
    unknown = np.isnan(rate)
    if unknown.all():
        raise InputError("the crawl has learnt no rates yet; run it first, or give --rates FILE")
    rate[unknown] = np.median(rate[~unknown])
    weight, book = np.array([row.weight for row in rows]), RuleBook(settings)
    if book.weights:
        weight = np.array([book.for_url(row.url).weight_or(row.weight) for row in rows])
    if not weight.any():
        raise InputError("every page of the crawl has a weight of 0; add some with more")

    in_force = {row.host: row.delay or 0.0 for row in rows}
    numbers = {host: number for number, host in enumerate(in_force)}
    # What was in force beyond the last run's setting is a Crawl-delay, which no setting lifts.
    delays = [
        max(_delay(host, settings), delay if delay > _delay(host, last_run) else 0.0)
        for host, delay in in_force.items()
    ]
    host = np.array([numbers[row.host] for row in rows], dtype=np.intp)
    rates = Rates([row.url for row in rows], rate, weight, host, list(numbers))
    guessed = [row.rate is None or is_guess(row.visits, row.changes) for row in rows]
    return PagesToPlan(rates, np.array(delays), True, int(unknown.sum()), guessed)


def allocation_problem(pages: PagesToPlan, settings: Settings, policy: str) -> Problem:
    """The one set of assumptions behind `plan` and the chart of what more budget would buy."""
    rates = pages.rates
    with np.errstate(divide="ignore"):
        caps = 1 / pages.delay
    like_a_run = pages.learnt and settings.max_interval is None
    return Problem(
        rates.rate,
        rates.weight,
        rates.host,
        caps,
        policy=policy,
        objective=settings.objective,
        order=settings.order,
        max_interval=settings.max_interval or math.inf,
        max_cycles=MAX_INTERVAL_CYCLES if like_a_run else math.inf,
    )


def make_plan(
    pages: PagesToPlan, settings: Settings, policy: str, target: float | None
) -> BudgetPlan:
    """For the budget of `settings`, or else for the least budget that reaches `target`."""
    rates = pages.rates
    problem = allocation_problem(pages, settings, policy)
    budget = settings.budget or len(rates.pages) / DAY
    solved = {name: _solve(replace(problem, policy=name), budget, target) for name in POLICIES}
    summary, visit_rate, capped = solved[policy]

    freshness = page_freshness(rates.rate, visit_rate, problem.order)
    staleness = np.bincount(rates.host, rates.weight * (1 - freshness)) / rates.weight.sum()
    sizes = np.bincount(rates.host)
    ages = page_age(rates.rate, visit_rate, problem.order)
    guessed = pages.guessed or [False] * len(rates.pages)
    columns = (column.tolist() for column in (rates.rate, visit_rate, freshness, ages))
    return {
        **summary,
        "objective": settings.objective,
        "target_freshness": target,
        "pages_without_estimate": pages.without_estimate,
        "policies": [each.summary for each in solved.values()],
        "limiting_hosts": [
            {
                "host": rates.hosts[host],
                "pages": int(sizes[host]),
                "delay_s": float(pages.delay[host]),
                "cap_per_day": per_day(float(problem.host_cap[host])),
                "staleness": float(staleness[host]),
            }
            for host in np.argsort(-staleness, kind="stable")
            if capped[host] and staleness[host] > 0
        ],
        "pages": [
            {
                "page": page,
                "change_rate_per_day": per_day(rate),
                "rate_is_guess": guess,
                "fetch_rate_per_day": per_day(visits),
                "freshness": fresh,
                "age_s": finite(age),
            }
            for page, guess, rate, visits, fresh, age in zip(
                rates.pages, guessed, *columns, strict=True
            )
        ],
    }


class _Solved(NamedTuple):
    """One policy's allocation, with the hosts whose caps it reaches."""

    summary: PolicyPlan
    visit_rate: Floats
    capped: list[bool]


def _solve(problem: Problem, budget: float, target: float | None) -> _Solved:
    if target is not None:
        budget = problem.budget_for(target)
    visit_rate, _, capped = problem.allocate(
        problem.ample_budget() if math.isinf(budget) else budget
    )
    if math.isinf(budget):
        visit_rate[np.isinf(problem.host_cap[problem.host]) & (visit_rate > 0)] = math.inf
    freshness, age = expected(problem.rate, visit_rate, problem.weight, problem.order)
    summary: PolicyPlan = {
        "policy": problem.policy,
        "budget_per_day": per_day(budget),
        "spent_per_day": per_day(float(visit_rate.sum())),
        "freshness": finite(freshness),
        "age_s": finite(age),
    }
    return _Solved(summary, visit_rate, capped.tolist())


def _delay(host: str, settings: Settings) -> float:
    own = settings.for_host(host).delay
    return settings.host_delay if own is None else own
