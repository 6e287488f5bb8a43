"""`recrawl simulate`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from scheduler.cli import options, world_options
from scheduler.cli.options import Given, flag, with_settings
from scheduler.cli.output import (
    check_outputs,
    print_columns,
    print_json,
    printable,
    progress_bar,
    say,
    with_interval,
)
from scheduler.results.values import counted
from scheduler.units import DAY, format_duration, format_rate

if TYPE_CHECKING:
    from scheduler.api.simulation import Simulation
    from scheduler.api.tallies import PolicyDifference
    from scheduler.settings import Settings

commands = typer.Typer()

_DEFAULT_POLICIES = "uniform,proportional,optimal"
_NOT_PASSED_ON = {"seed", "first_pass", "host_concurrency"}


@commands.command()
@with_settings(
    seed="The first seed. Default: 0.",
    host_delay="The least gap between requests to a host. Default: 0.",
    probe_share="The share of the budget spent on probes. Default: 0.",
    first_pass="No effect: all copies start fresh.",
    host_concurrency="No effect: requests take no time.",
)
def simulate(
    *,
    policy: Annotated[
        str | None,
        flag("A,B,...", f"Each is compared with the first. Default: {_DEFAULT_POLICIES}."),
    ] = None,
    trace: world_options.Trace = None,
    rates: world_options.Rates = None,
    pages: Annotated[int | None, flag("N", "Pages with gamma rates. Default: 500.")] = None,
    mean_rate: Annotated[str | None, flag("RATE", "Changes of a page. Default: 1/day.")] = None,
    spread: world_options.Spread = None,
    hosts: Annotated[int | None, flag("N", "Deal the pages to so many hosts.")] = None,
    bulk: world_options.Bulk = None,
    spells: world_options.Spells = None,
    drift: world_options.Drift = None,
    sitemap_recall: world_options.SitemapRecall = None,
    sitemap_precision: world_options.SitemapPrecision = None,
    sitemap_lie: world_options.SitemapLie = None,
    sitemap_lie_after: world_options.SitemapLieAfter = None,
    start: Annotated[
        str | None, flag("DURATION", "Begin that far into the world, so first dates have an age.")
    ] = None,
    once_every: Annotated[
        str | None, flag("DURATION", "Crawl as `run --once` does, at this interval.")
    ] = None,
    duration: Annotated[
        str | None, flag("DURATION", "Virtual time. Default: 60 cycles, or the whole trace.")
    ] = None,
    warmup: Annotated[
        str | None, flag("DURATION", "Left out of the scores. Default: a third; for a trace, 0.")
    ] = None,
    seeds: Annotated[int | None, flag("N", "Repeats. Default: 3; for a trace, 1.")] = None,
    known_rates: Annotated[
        bool, typer.Option("--known-rates", help="Tell the policies the true rates.")
    ] = False,
    last_modified: Annotated[
        bool, typer.Option("--last-modified", help="A visit learns when the latest change was.")
    ] = False,
    given: Given,
    report: Annotated[
        str | None, typer.Option("--report", "-o", metavar="FILE", help="Write an HTML report.")
    ] = None,
    config: options.Config = None,
    json: options.Json = False,
) -> None:
    """Compare policies in virtual time, on a model or a trace."""
    from scheduler.api import simulation
    from scheduler.config import load_settings

    settings = load_settings(given, config, fetching=False)
    chosen = settings.model_dump(include=settings.model_fields_set & given.keys() - _NOT_PASSED_ON)
    if policy is None:
        policy = settings.policy if "policy" in settings.model_fields_set else _DEFAULT_POLICIES
    if report is not None:
        check_outputs([report], inputs=[trace, rates, config])

    with progress_bar("Simulating") as progress:
        result = simulation.simulate(
            policies=policy.split(","),
            trace=trace,
            rates=rates,
            pages=pages,
            mean_rate=mean_rate,
            spread=spread,
            hosts=hosts,
            bulk=bulk,
            spells=spells,
            drift=drift,
            sitemap_recall=sitemap_recall,
            sitemap_precision=sitemap_precision,
            sitemap_lie=sitemap_lie,
            sitemap_lie_after=sitemap_lie_after,
            start=start or 0,
            once_every=once_every,
            duration=duration,
            warmup=warmup,
            seeds=seeds,
            seed=settings.seed or 0,
            known_rates=known_rates,
            last_modified=last_modified,
            progress=progress,
            **chosen,
        )
    if json:
        print_json(_as_json(result))
    else:
        _print_table(result, by_age=settings.objective == "age")
    for warning in result.warnings:
        say(warning)
    if report is not None:
        facts = _facts(settings, known_rates=known_rates, last_modified=last_modified)
        facts |= {"Runs": f"with --once, every {once_every}"} if once_every else {}
        _write_report(result, settings.objective, facts, report)
        say(f"Wrote {report}")


def _as_json(result: "Simulation") -> dict[str, Any]:
    from dataclasses import asdict

    def renamed(record: Any) -> dict[str, Any]:
        fields = asdict(record).items()
        return {f"{k}_s" if k.startswith("age") else k: v for k, v in fields if k != "series"}

    return {
        "world": result.world,
        "pages": result.pages,
        "budget_per_day": result.budget * DAY,
        "duration_s": result.duration,
        "warmup_s": result.warmup,
        "seeds": result.seeds,
        "results": [renamed(each) for each in result.results],
        "differences": [renamed(each) for each in result.differences],
        "warnings": result.warnings,
    }


def _print_table(result: "Simulation", *, by_age: bool) -> None:
    skipped = f", the first {format_duration(result.warmup)} left out" if result.warmup else ""
    print(printable(f"{counted(result.pages, 'page')}, {result.world}"))
    print(
        f"Budget {format_rate(result.budget)}, a cycle of "
        f"{format_duration(result.pages / result.budget)}. {format_duration(result.duration)} "
        f"simulated{skipped}, {counted(result.seeds, 'seed')}.\n"
    )
    rows = result.results
    columns = {
        "Policy": [row.policy for row in rows],
        "Freshness": [f"{row.freshness:.4f}" for row in rows],
        "Age": [format_duration(row.age) for row in rows],
        "Requests": [f"{row.requests:,}" for row in rows],
    }
    if any(row.probes for row in rows):
        columns["Measured (95%)"] = [
            with_interval(row.measured, row.measured_low, row.measured_high) for row in rows
        ]
    if result.differences:
        heading = f"{'Age' if by_age else 'Freshness'} against {rows[0].policy} (95%)"
        columns[heading] = ["", *(_difference(each, by_age) for each in result.differences)]
    print_columns(columns)
    if result.differences and result.differences[0].low is None:
        print("\nIntervals need two seeds or more; for a trace, 12 cycles after the warm-up.")


def _difference(each: "PolicyDifference", by_age: bool) -> str:
    if not by_age:
        return with_interval(each.difference, each.low, each.high, "{:+.4f}".format)
    return with_interval(
        each.age_difference,
        each.age_low,
        each.age_high,
        lambda seconds: "+" * (seconds > 0) + format_duration(seconds),
    )


def _facts(settings: "Settings", *, known_rates: bool, last_modified: bool) -> dict[str, str]:
    facts = {
        "Order": settings.order,
        "Sync points": settings.sync_points,
        "Rates": "known" if known_rates else "learnt",
        "Evidence": "time of the latest change" if last_modified else "changed or unchanged",
    }
    for name in ("save_up", "host_delay", "max_interval"):
        if name in settings.model_fields_set:
            facts[name.replace("_", " ").capitalize()] = format_duration(getattr(settings, name))
    return facts


def _write_report(result: "Simulation", objective: str, facts: dict[str, str], path: str) -> None:
    from scheduler.views import inputs
    from scheduler.views.report import write_simulation_report

    policies = [
        inputs.SimulatedPolicy(
            policy=each.policy,
            freshness=each.freshness,
            low=each.low,
            high=each.high,
            age=each.age,
            requests=each.requests,
            series=inputs.Series(*zip(*each.series, strict=True)),
        )
        for each in result.results
    ]
    write_simulation_report(
        inputs.SimulationSummary(
            world=result.world,
            pages=result.pages,
            budget=result.budget,
            duration=result.duration,
            warmup=result.warmup,
            seeds=result.seeds,
            objective=objective,
            results=policies,
            differences=[
                inputs.PairDifference(each.a, each.b, each.difference, each.low, each.high)
                for each in result.differences
            ],
            settings=facts,
        ),
        path,
    )
