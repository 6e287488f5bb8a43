"""Reports, and the `report` command."""

import math
import time

import pytest
from lxml import html
from typer.testing import CliRunner

from scheduler.cli.main import app
from scheduler.errors import InputError
from scheduler.results.figures import CrawlFigures
from scheduler.results.status import holds_only_tests, read_status
from scheduler.settings import Settings
from scheduler.views import report
from scheduler.views.inputs import (
    Demo,
    DemoCrawl,
    PairDifference,
    Series,
    SimulatedPolicy,
    SimulationSummary,
)
from scheduler.views.panels import PANELS, ChartData
from scheduler.views.simulation import simulation_view
from scheduler.views.truth import read_truth
from store.errors import UnusableDatabaseError
from store.facts import set_fact
from store.rows import Estimate
from store.run.writer import Writer
from tests.store.builders import stored_pages, visit
from tests.views.crawls import HOUR, MARKUP, add_test


def run_report(*arguments):
    return CliRunner().invoke(app, ["report", *arguments], catch_exceptions=False)


def written(path="report.html"):
    return html.parse(path).getroot()


def text(page, path):
    return " ".join(" ".join(found.text_content() for found in page.xpath(path)).split())


def simulation(*freshness, differences=(), **changes):
    results = [
        SimulatedPolicy(
            policy=policy,
            freshness=value,
            age=value * HOUR,
            requests=100,
            series=Series([10, 20], [value, value]),
        )
        for policy, value in zip(("uniform", "nutch", "optimal"), freshness, strict=False)
    ]
    facts = {"world": "a world", "pages": 9, "budget": 5, "duration": 20, "warmup": 5, "seeds": 3}
    return SimulationSummary(results=results, differences=differences, **facts | changes)


def test_an_empty_crawl_gets_advice(empty):
    assert run_report().stderr == "Wrote report.html\n"
    assert text(written(), "//h1") == "This crawl has no pages yet."
    assert "recrawl add urls.txt" in text(written(), "//code")


def test_without_a_database_nothing_is_made(tmp_path):
    with pytest.raises(UnusableDatabaseError):
        run_report()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("-o", "recrawl.db"), "would destroy a database"),
        (("-o", "no/such.html"), "does not exist"),
        (("-o", "."), "not a file's name"),
        (("-o", "old.csv", "--truth", "old.csv"), "would destroy the --truth file"),
        (("--truth", "old.csv"), "falls within the crawl"),
        (("--truth", "none.csv"), "none.csv"),
        (("--since", "soon"), "not a duration"),
        (("--experiment", "last"), "holds no A/B test"),
        (("--experiment", "best"), "give its number"),
        (("--experiment", "1", "--since", "1h"), "are for a crawl"),
    ],
)
def test_bad_input_leaves_the_last_report(crawl, tmp_path, arguments, cause):
    (tmp_path / "report.html").write_text("the last one")
    (tmp_path / "old.csv").write_text("time,freshness\n2001-01-01T00:00:00Z,0.5\n")
    before = sorted(tmp_path.iterdir())
    with pytest.raises(InputError, match=cause):
        run_report(*arguments)
    assert (tmp_path / "report.html").read_text() == "the last one"
    assert sorted(tmp_path.iterdir()) == before


def test_the_truth_is_drawn_beside_the_crawl(crawl, tmp_path):
    rows = "".join(f"{time.time() - hour * HOUR},0.2,9\n" for hour in range(20))
    (tmp_path / "truth.csv").write_text(f"time,freshness,age_s\n{rows}")
    page = html.fromstring(run_report("--truth", "truth.csv", "--since", "10h", "-o", "-").stdout)
    assert text(page, "//*[@id='freshness']//li") == "Measured 95% interval Predicted True"
    assert "20%" in text(page, "//*[@id='freshness']//text")  # the axis reaches down to it
    assert text(page, "//h1").startswith("In the last 10 hours, your copy of 59 pages was")


def test_truth_files(tmp_path):
    def read(content):
        (tmp_path / "truth.csv").write_text(content)
        return read_truth("truth.csv")

    assert read("time;freshness\n20;0,25\n15;\n10;0,5\n") == ((10, 20), (0.5, 0.25))
    with pytest.raises(InputError, match="line 2: freshness '85' is above 1"):
        read("time,freshness\n1,85\n")
    with pytest.raises(InputError, match="has no freshness"):
        read("time,freshness\n")


@pytest.mark.parametrize(
    ("rate", "interval"), [(0.0, None), (1e-12, math.inf), (1e-5, 3600.0), (1e4, 1e-3)]
)
def test_one_page_with_an_extreme_rate_is_drawn(empty, rate, interval):
    (page,) = stored_pages(empty, 1)
    set_fact(empty, "run", {"policy": "nutch", "budget": 1e-5})
    with Writer(empty, gather=0) as writer:
        writer.submit_all([visit(page, 1, b"a"), Estimate(0, page.id, rate, interval, None)])
    evidence = ChartData(CrawlFigures(empty, read_status(empty), Settings()))
    panels = {name: make(evidence) for name, make in PANELS.items()}
    assert bool(panels["rates"].chart) == bool(panels["budget"].chart) == (rate > 0)
    assert not any("nan" in f"{p.caption}{p.chart and p.chart.svg}" for p in panels.values())


def test_a_database_of_tests_reports_on_the_latest(empty):
    add_test(empty, metric="age", policies=("uniform", "uniform"))
    add_test(empty)
    run_report()
    assert text(written(), "//h1") == "The copy is freshest under uniform."
    assert "by 30.0 points" in text(written(), "//h1/../p")
    assert text(written(), "//dd[@data-field]") == "60.0% 90.0%"
    assert "uniform − proportional +30.0" in text(written(), "//td")

    run_report("--experiment", "1")
    assert text(written(), "//h1") == "The copy is youngest under uniform#2."
    assert "Difference in age (seconds" in text(written(), "//text")
    assert len(set(written().xpath("//*[@id='freshness']//li//path/@stroke"))) == 2


def test_an_unfinished_test_shows_no_score(crawl):
    add_test(crawl, finished=False)
    assert not holds_only_tests(crawl)
    run_report("--experiment", "last")
    assert "The scores wait for the end" in text(written(), "//main")
    assert "%" not in text(written(), "//main")


@pytest.mark.parametrize(
    ("run", "headline", "detail"),
    [
        (simulation(0.7), "Under uniform, the copy is 70.0% fresh.", "3 seeds"),
        (simulation(0.7, 0.8), "The copy is freshest under nutch: 80.0%.", "no interval"),
        (simulation(0.7, 0.8, objective="age"), "youngest under uniform: 42 minutes", "nutch"),
        (
            simulation(
                0.7, 0.71, differences=[PairDifference("uniform", "nutch", 0.01, -0.01, 0.03)]
            ),
            "too close to call between nutch and uniform",
            "could be chance",
        ),
        (
            simulation(
                0.7, 0.75, 0.8, differences=[PairDifference("uniform", "optimal", 0.1, 0.09, 0.11)]
            ),
            "freshest under optimal: 80.0%",
            "10.0 points above uniform, a clear lead",
        ),
    ],
)
def test_a_simulation_claims_no_more_than_it_shows(run, headline, detail):
    answer = simulation_view(run).answer
    assert headline in answer.headline
    assert detail in answer.detail


def test_a_simulations_report():
    report.write_simulation_report(simulation(0.7, 0.8, world=MARKUP), "report.html")
    assert MARKUP in text(written(), "//main")
    assert not written().xpath("//script | //img")
    assert "Time since the start (seconds)" in text(written(), "//text")


def test_the_demos_report(crawl):
    times = [time.time() - hour * HOUR for hour in range(19, -1, -1)]
    figures = {"database": "recrawl.db", "model": 0.76, "low": 0.7, "high": 0.8, "requests": 2000}
    crawls = [
        DemoCrawl(
            policy=name, measured=seen, true=true, truth=Series(times, [true] * 20), **figures
        )
        for name, seen, true in (("uniform", None, 0.7), ("optimal", 0.75, 0.78))
    ]
    demo = Demo(world="w", pages=60, budget=1, duration=20 * HOUR, warmup=HOUR, crawls=crawls)
    report.write_demo_report(demo, "report.html")
    page = written()
    assert "freshest under optimal: 78.0%" in text(page, "//h1")
    assert text(page, "//*[@id='truth']//li").startswith("uniform optimal")
    assert "True" in text(page, "//*[@id='freshness']//li")
    ids = page.xpath("//@id")
    assert len(ids) == len(set(ids))
