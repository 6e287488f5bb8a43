"""`recrawl plan`."""

from typing import TYPE_CHECKING, Annotated

import typer

from scheduler.cli.options import Config, Db, Given, Json, flag, stored_crawl, with_settings
from scheduler.cli.output import print_columns, print_json, printable, say
from scheduler.cli.world_options import Rates
from scheduler.config import plain_name
from scheduler.errors import InputError
from scheduler.results.values import counted
from scheduler.units import DAY, format_duration, format_rate

if TYPE_CHECKING:
    from scheduler.results.plan import BudgetPlan, LogPlan, PagesToPlan
    from scheduler.settings import Settings

commands = typer.Typer()

_ROWS = 20
_ALLOCATIONS = {
    "uniform": "uniform",
    "proportional": "proportional",
    "optimal": "optimal",
    "optimal-point": "optimal",
}


@commands.command()
@with_settings(
    policy="optimal (the default), uniform or proportional.",
    host_delay="Least gap between requests to a named host. Default: 1s.",
    max_interval="Longest wait for any page. Default: 10 cycles; with --rates, none.",
)
def plan(
    *,
    rates: Rates = None,
    target_freshness: Annotated[
        float | None, flag("SHARE", "Find the budget that this freshness needs, like 0.9.")
    ] = None,
    given: Given,
    every_page: Annotated[
        bool, typer.Option("--all", help=f"List every page and host, not the first {_ROWS}.")
    ] = False,
    db: Db = None,
    config: Config = None,
    json: Json = False,
) -> None:
    """Share a budget among pages, or find what a freshness costs.

    The change rates are those that the crawl has learnt, or those of --rates. After an import,
    it also says what the log's schedule achieves, and what the same budget could.
    """
    from scheduler.results.plan import make_plan

    budget, policy = given["budget"], given["policy"]
    if target_freshness is not None and budget is not None:
        raise InputError("--budget does not go with --target-freshness; leave one of them out")
    if target_freshness is not None and not 0 < target_freshness < 1:
        raise InputError(
            f"--target-freshness is {target_freshness:g}; give a share between 0 and 1, like 0.9"
        )
    if policy is not None and plain_name(policy) not in _ALLOCATIONS:
        raise InputError(
            f"there is no plan for {policy!r}; choose optimal, uniform or proportional, "
            "or use simulate"
        )
    pages, settings = _pages(rates, db, config, given)
    chosen = _ALLOCATIONS.get(settings.policy, "optimal")
    result = make_plan(pages, settings, chosen, target_freshness)
    if count := result["pages_without_estimate"]:
        say(f"Pages without an estimate yet, given the median rate of the others: {count:,}")
    if json:
        print_json(result)
    else:
        _print_plan(result, None if every_page else _ROWS, learnt=pages.learnt)


def _pages(
    rates: str | None, db: str | None, config: str | None, given: Given
) -> tuple["PagesToPlan", "Settings"]:
    from scheduler.config import load_settings
    from scheduler.inputs.rates_file import read_rates
    from scheduler.results.plan import crawl_pages, given_pages

    settings = load_settings(given, config, fetching=False)
    if rates is not None:
        if db is not None:
            raise InputError("--db does not go with --rates; leave one of them out")
        return given_pages(read_rates(rates), settings), settings
    with stored_crawl(db, config, given) as crawl:
        settings = crawl.settings()
        return crawl_pages(crawl.db, settings), settings


def _print_plan(result: "BudgetPlan", rows: int | None, *, learnt: bool) -> None:
    if result["log"]:
        _print_log(result["log"])
    print(_answer(result))
    if sure := result["sure_pages"]:
        print(f"The sure intervals of {counted(sure, 'page')} are paid first.")
    if learnt:
        print("That takes the estimated rates for true, so a real crawl will do a little worse.")
    if guesses := sum(page["rate_is_guess"] for page in result["pages"]):
        print(
            f"{guesses:,} of the {len(result['pages']):,} rates are guesses (~), from other pages "
            "and from dates: their own visits do not tell yet."
        )
    print()
    policies = result["policies"]
    print_columns(
        {
            "Policy": [each["policy"] for each in policies],
            "Budget": [_rate(each["budget_per_day"], "out of reach") for each in policies],
            "Spent": [_rate(each["spent_per_day"]) for each in policies],
            "Freshness": [f"{each['freshness']:.4f}" for each in policies],
            "Age": [_age(each["age_s"]) for each in policies],
        }
    )
    if hosts := result["limiting_hosts"][:rows]:
        print()
        print_columns(
            {
                "Host at its limit": [printable(each["host"]) or "(unnamed)" for each in hosts],
                "Pages": [f"{each['pages']:,}" for each in hosts],
                "Delay": [format_duration(each["delay_s"]) for each in hosts],
                "Cap": [_rate(each["cap_per_day"]) for each in hosts],
                "Adds to staleness": [f"{each['staleness']:.4f}" for each in hosts],
            }
        )
        _print_rest(len(result["limiting_hosts"]) - len(hosts))
    if result["budget_per_day"] is not None:
        pages = result["pages"][:rows]
        print()
        print_columns(
            {
                "Page": [printable(" ".join(each["page"].split())) for each in pages],
                "Changes": [
                    "~" * each["rate_is_guess"] + _rate(each["change_rate_per_day"])
                    for each in pages
                ],
                "Visits": [_rate(each["fetch_rate_per_day"]) for each in pages],
                "Freshness": [f"{each['freshness']:.4f}" for each in pages],
                "Age": [_age(each["age_s"]) for each in pages],
            }
        )
        _print_rest(len(result["pages"]) - len(pages))


def _print_log(log: "LogPlan") -> None:
    budget, needed = log["budget_per_day"], log["needed_per_day"]
    print(
        f"The log, from {log['start'][:10]} to {log['end'][:10]}, spends {_rate(budget)} on "
        f"{counted(log['pages'], 'page')} for a freshness of {log['freshness']:.4f}."
    )
    could = f"On that budget, optimal could give {log['possible_freshness']:.4f}"
    if needed is not None and budget and needed < budget:
        could += f"; or the log's freshness for {_rate(needed)}"
    else:
        could += ", so the log shows nothing to gain"
    print(f"{could}.")
    if always := log["pages_always_changed"]:
        print(
            f"{counted(always, 'page')} changed at every fetch. If that is a clock or a token in "
            "them, both figures are too low."
        )
    print()


def _answer(result: "BudgetPlan") -> str:
    policy, target, budget = result["policy"], result["target_freshness"], result["budget_per_day"]
    freshness = f"{result['freshness']:.4f}"
    if target is None:
        return f"At {_rate(budget)}, {policy} gives a freshness of {freshness}."
    if budget is None:
        cause = (
            "The limits of the hosts below hold"
            if result["limiting_hosts"]
            else "The sure intervals hold"
            if result["sure_pages"]
            else "Pages that it never visits hold"
        )
        return f"No budget gives a freshness of {target} under {policy}. {cause} it to {freshness}."
    return f"A freshness of {target} needs {_rate(budget)} under {policy}."


def _print_rest(count: int) -> None:
    if count:
        print(f"and {count:,} more; --all lists them")


def _rate(per_day: float | None, otherwise: str = "unlimited") -> str:
    return otherwise if per_day is None else format_rate(per_day / DAY)


def _age(seconds: float | None) -> str:
    return "unbounded" if seconds is None else format_duration(seconds)
