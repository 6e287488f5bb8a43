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
from scheduler.model.closed_forms import Floats
from scheduler.model.logged_schedule import LoggedSchedule
from scheduler.results.stored import Database, remembered_settings
from scheduler.results.values import finite, per_day
from scheduler.rules import RuleBook
from scheduler.settings import Settings, make_settings
from scheduler.units import DAY, format_time
from store.facts import get_fact
from store.logs.table import LogFigures
from store.reads.estimates import StoredRate, logged_rates, stored_rates

_FEWEST_TO_DOUBT = 5  # revisits, all of which found a change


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


class LogPlan(TypedDict):
    """What the schedule in the imported logs achieves, and what `optimal` could in its place."""

    pages: int
    start: str
    end: str
    budget_per_day: float | None
    freshness: float
    possible_freshness: float  # on that budget
    needed_per_day: float | None  # for that freshness
    pages_always_changed: int


class BudgetPlan(PolicyPlan):
    """A plan as `recrawl plan --json` prints it."""

    objective: str
    target_freshness: float | None
    pages_without_estimate: int
    sure_pages: int
    log: LogPlan | None  # None without an import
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
    sure: Floats | None = None  # 1 ÷ each page's sure interval, or 0
    log: LogPlan | None = None
    usual_budget: float | None = None  # in place of the default


def given_pages(rates: Rates, settings: Settings) -> PagesToPlan:
    """Pages on no named host are held to a delay only if one was asked for."""
    asked = "host_delay" in settings.model_fields_set
    delays = [_delay(host, settings) if host or asked else 0.0 for host in rates.hosts]
    return PagesToPlan(rates, np.array(delays))


def crawl_pages(db: Database, settings: Settings) -> PagesToPlan:
    rows, logged, last_run = stored_rates(db), logged_rates(db), last_runs_delay(db)
    seen = {
        row.url: row._replace(
            visits=max(row.visits, 1) + log.revisits, changes=row.changes + log.changes
        )
        for row, log in logged
    }
    pages = learnt_pages([seen.get(row.url, row) for row in rows], settings, last_run)
    if not (log := _log_plan(logged, settings, last_run)):
        return pages
    # Until recrawl has run, the budget that people have in mind is their own crawler's.
    usual = None if get_fact(db, "run") else (log["budget_per_day"] or 0) / DAY
    return pages._replace(log=log, usual_budget=usual)


def _log_plan(
    logged: list[tuple[StoredRate, LogFigures]], settings: Settings, last_run: Settings
) -> LogPlan | None:
    book = RuleBook(settings)
    if not any(book.for_url(row.url).weight_or(row.weight) for row, _ in logged):
        return None
    pages = learnt_pages([row._replace(rate=log.rate) for row, log in logged], settings, last_run)
    log = LoggedSchedule(*np.array([log for _, log in logged], np.float64).T)
    visit_rate, problem = log.visit_rate(), allocation_problem(pages, settings, "optimal")
    # A host may be asked as often as the log shows that it was.
    caps = np.maximum(problem.host_cap, np.bincount(problem.host, visit_rate))
    problem = replace(problem, host_cap=caps, objective="freshness", order="fixed")
    budget = float(visit_rate.sum())
    freshness = float(np.average(log.freshness(), weights=problem.weight))
    always = (log.changes == log.revisits) & (log.revisits >= _FEWEST_TO_DOUBT)
    return {
        "pages": len(logged),
        "start": format_time(log.first_at.min()),
        "end": format_time(log.last_at.max()),
        "budget_per_day": per_day(budget),
        "freshness": freshness,
        "possible_freshness": problem.expected(budget).freshness,
        "needed_per_day": per_day(problem.budget_for(freshness)) if freshness < 1 else None,
        "pages_always_changed": int(always.sum()),
    }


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
    every = (row.every or (book.intervals and book.for_url(row.url).every) for row in rows)
    sure = np.array([1 / interval if interval else 0.0 for interval in every])
    return PagesToPlan(
        rates, np.array(delays), True, int(unknown.sum()), guessed, sure if sure.any() else None
    )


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
        sure=pages.sure,
    )


def make_plan(
    pages: PagesToPlan, settings: Settings, policy: str, target: float | None
) -> BudgetPlan:
    """For the budget of `settings`, or else for the least budget that reaches `target`."""
    rates = pages.rates
    problem = allocation_problem(pages, settings, policy)
    sure_pages = 0 if pages.sure is None else int(np.count_nonzero(pages.sure))
    default = (len(rates.pages) - sure_pages) / DAY + problem.sure_cost
    budget = settings.budget or pages.usual_budget or default
    solved = {name: _solve(replace(problem, policy=name), budget, target) for name in POLICIES}
    summary, visit_rate, capped = solved[policy]

    freshness, ages = problem.by_page(visit_rate)
    staleness = np.bincount(rates.host, rates.weight * (1 - freshness)) / rates.weight.sum()
    sizes = np.bincount(rates.host)
    guessed = pages.guessed or [False] * len(rates.pages)
    columns = (column.tolist() for column in (rates.rate, visit_rate, freshness, ages))
    return {
        **summary,
        "objective": settings.objective,
        "target_freshness": target,
        "pages_without_estimate": pages.without_estimate,
        "sure_pages": sure_pages,
        "log": pages.log,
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
        free = np.isinf(problem.host_cap[problem.host]) & (visit_rate > 0)
        visit_rate[free if problem.sure is None else free & (problem.sure == 0)] = math.inf
    freshness, age = problem.mean(*problem.by_page(visit_rate))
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
