import asyncio
import json
import logging
import signal
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from scheduler.actions import ab_test as testing
from scheduler.cli.main import app
from scheduler.errors import InputError
from scheduler.lab.mock import Habits, Mock
from scheduler.lab.worlds import SyntheticWorld
from scheduler.live.statistics import RunCounts
from scheduler.records import ALL_ARMS, Permit, Purpose
from scheduler.results.experiment import experiment_result
from scheduler.results.status import require_pages
from scheduler.settings import Settings
from store import experiments
from store.database import open_database
from store.errors import UnusableDatabaseError
from store.facts import set_fact
from store.pages import add_pages
from store.rows import NewPage, Period, Probe
from store.run.writer import Writer
from store.running import run_lock
from tests.command import COMMAND
from tests.site import Site, html, until
from tests.unserved import NOWHERE

TWO = ("--policy", "uniform,optimal")


@pytest.fixture(autouse=True)
def _logging_as_it_was(monkeypatch):
    for name in ("handlers", "propagate", "level"):
        log = logging.getLogger("recrawl")
        monkeypatch.setattr(log, name, getattr(log, name))


def ab(*arguments):
    """In process, for what sends no request."""
    return CliRunner().invoke(app, ["ab", *arguments], catch_exceptions=False).stdout


def dry_run(*arguments):
    return json.loads(ab(*arguments, "--dry-run", "--json"))


def pages(count):
    return [NewPage(f"https://a.test/{number}", "a.test") for number in range(count)]


@pytest.fixture
def urls():
    Path("urls.txt").write_text("\n".join(page.url for page in pages(300)))
    return "urls.txt"


async def launch(*arguments):
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(
        *COMMAND, "ab", "--json", "--host-delay", "0", *arguments, stdout=pipe, stderr=pipe
    )


async def ended(process):
    output, log = await process.communicate()
    assert process.returncode == 0, log.decode()
    return json.loads(output), log.decode()


async def test_uniform_beats_proportional_over_http():
    # Proportional pours its budget into five pages that no budget can keep fresh. Each has a host
    # of its own, where the tests for noise that it provokes hold up no other page.
    page = np.arange(40)
    world = SyntheticWorld(np.where(page < 5, 30, 0.4), host=np.minimum(page, 5))
    async with Mock(world, Habits(validators="none")) as mock:
        result, log = await ended(
            await launch(
                *mock.urls,
                *("--policy", "uniform,proportional", "--budget", "40/s", "--seed", "1"),
                *("--duration", "14s", "--probe-share", "0.35", "--max-interval", "none"),
                *("--compare", "bytes", "--warmup", "5s"),
            )
        )
    assert "Total load: 80/s for 14 s, about 1,120 requests" in log
    assert "smallest difference in freshness" in log
    assert result["winner"] == "uniform", ab("--show", "last")
    (pair,) = result["differences"]
    assert (pair["a"], pair["b"]) == ("uniform", "proportional")
    assert pair["low"] < pair["difference"] < pair["high"] < 0
    fewest, most = sorted(arm["requests"] for arm in result["arms"])
    assert fewest >= 0.97 * most
    assert fewest + most == pytest.approx(mock.statuses.total(), rel=0.02)
    assert json.loads(ab("--show", "last", "--json")) == result


async def test_a_stopped_test_keeps_its_scores_back_and_the_same_command_resumes_it():
    async with Site({f"/{number}": html(f"Page {number}") for number in range(10)}) as site:
        command = (*site.urls(), "--policy", "uniform,uniform", "--budget", "20/s")
        command += ("--duration", "5s", "--warmup", "0", "--probe-share", "0.5")
        process = await launch(*command)
        await until(lambda: len(site.log) > 30, timeout=90)
        process.send_signal(signal.SIGINT)
        early, _ = await ended(process)
        assert not early["finished"]
        assert 0 < early["elapsed_s"] < 5
        assert [arm["measured"] for arm in early["arms"]] == [None, None]
        assert (early["differences"], early["winner"]) == ([], None)
        assert "The verdict waits for the end" in ab("--show", "1")

        result, log = await ended(await launch(*command))
        requests = len(site.log)
        assert ab("--resume", "1").startswith("Inconclusive")
        assert len(site.log) == requests

    assert "Resuming test 1" in log
    assert (result["id"], result["finished"], result["seed"]) == (1, True, early["seed"])
    assert [arm["name"] for arm in result["arms"]] == ["uniform#1", "uniform#2"]
    assert [arm["measured"] for arm in result["arms"]] == [1, 1]
    with open_database("recrawl.db", create=False) as db:
        assert experiments.crawl_pages(db) == []
        spent = experiments.spent(db, 1)
        assert spent.first_requests == 10
        assert 5 <= spent.covered < 5 + early["elapsed_s"] + 1
        times = [probe.elapsed for probe in experiments.read_probes(db, [1])[0]]
    assert min(times) < early["elapsed_s"] < max(times)


def test_errands_for_all_arms_are_counted_evenly():
    tally = RunCounts([1, 2], 0.0)
    for arm in (ALL_ARMS, 1, ALL_ARMS, ALL_ARMS, ALL_ARMS):
        tally.request(Permit(0, 0, arm, Purpose.OTHER, 0.0, True), 200, failed=False)
    assert [period.other_requests for period in tally.close(1.0, report_covered=True)] == [2, 3]


def stored_test(db, policies, **settings):
    settings = Settings(**{"budget": 50.0, "duration": 30.0, "host_delay": 0} | settings)
    request = testing.AbRequest(policies, settings.objective, 10.0, settings, pages(50))
    return testing.store_test(db, testing.design_test(request, request.pages), request.pages)


def test_the_result_of_stored_probes(db, target):
    first = stored_test(db, ["nutch", "optimal"])
    test = stored_test(db, ["uniform", "optimal", "nutch"], objective="age")
    assert (first.arms, test.arms) == ([1, 2], [3, 4, 5])
    writer = Writer(db)
    for arm, stale_every, visits in zip(test.arms, (2, 10, 2), (1000, 1000, 900), strict=True):
        shared = 600 * (arm == 3)
        writer.submit_all([Period(arm, 0, 30, 30, visit_requests=visits, probe_requests=shared)])
        for number in range(600):
            fresh = None if number == 599 else bool(number % stale_every)
            age = 2.0 * (fresh is False)
            writer.submit_all([Probe(arm, number, number / 20, number % 47, fresh, 0.0, age)])
    writer.close()
    assert experiment_result(db)["probes"] is None

    experiments.finish_experiment(db, test, 1.0)
    result = experiment_result(db)
    assert (result["winner"], result["probes"], result["failed_probes"]) == ("optimal", 400, 1)
    assert [arm["requests"] for arm in result["arms"]] == [1200, 1200, 1100]
    differences = [pair["difference"] for pair in result["differences"]]
    assert differences == pytest.approx([160 / 399, 0, -160 / 399])
    assert result["age_differences"][0]["difference_s"] == pytest.approx(-320 / 399)
    text = ab("--db", target, "--show", "2")
    assert text.startswith("optimal wins. Copies under optimal were younger than under uniform")
    for warning in ("1 of 400 probes failed", "Only 3,500 of about 4,500", "did not spend alike"):
        assert warning in text
    assert not experiment_result(db, 1)["finished"]
    with pytest.raises(InputError, match="no test 3; the latest is 2"):
        ab("--db", target, "--show", "3")


def test_status_points_to_the_tests_where_no_crawl_has_run(db):
    stored_test(db, ["uniform", "optimal"])
    with pytest.raises(InputError, match="ab --show last"):
        require_pages(db)


def test_a_dry_run_states_the_design_and_stores_nothing(urls):
    design = dry_run(urls, *TWO)
    assert (design["budget_per_day"], design["load_per_day"]) == (300, 600)
    assert [design["duration_s"], design["warmup_s"]] == pytest.approx([30 * 86400, 10 * 86400])
    assert design["expected_probes"] == 2400
    longer = dry_run(urls, *TWO, "--duration", "90d")
    assert longer["smallest_detectable"] < design["smallest_detectable"] < 0.05
    assert "too small a test" in ab("https://a.test/", *TWO, "--dry-run")
    assert not Path("recrawl.db").exists()


def test_the_stated_load_heeds_host_delays_and_the_ceiling(urls):
    held = dry_run(urls, *TWO, "--budget", "100/s", "--host-delay", "2s")
    assert (held["load_per_day"], held["duration_s"]) == (43200, 30 * 1200)
    assert held["expected_probes"] == 2400
    free = dry_run(urls, *TWO, "--budget", "100/s", "--host-delay", "0", "--max-rate", "3/s")
    assert free["load_per_day"] == 3 * 86400


def test_without_a_source_it_takes_the_crawls_pages_and_budget(db, target):
    add_pages(db, pages(20), 0.0)
    set_fact(db, "settings", {"budget": 0.01, "probe_share": 0.0})
    design = dry_run("--db", target, *TWO)
    assert (design["pages"], design["budget_per_day"], design["expected_probes"]) == (20, 864, 160)


def test_only_the_same_design_counts_as_the_same_command():
    def digest(count=3, **settings):
        return testing.AbRequest(
            ["uniform"] * 2, "age", None, Settings(**settings), pages(count)
        ).digest()

    assert digest() == digest(host_delay=9, user_agent="me")
    assert len({digest(), digest(4), digest(budget=1), digest(duration=5), digest(seed=0)}) == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "needs 2 to 10 names"),
        ("--policy uniform", "needs 2 to 10 names"),
        ("--policy uniform,best", "policy: should be 'uniform'"),
        ("--policy uniform,nutch --duration 1h --warmup 1h", "takes up the whole test of 1 h"),
        ("--policy uniform,nutch --warmup soon", "warmup: 'soon' is not a duration"),
        ("--policy uniform,nutch --probe-share 0", "scored by its probes"),
        ("--policy uniform,nutch --metric speed", "freshness or age"),
        ("--show 1", "leave out a SOURCE"),
    ],
)
def test_bad_flags_create_no_database(urls, arguments, message):
    with pytest.raises(InputError, match=message):
        ab(urls, *arguments.split())
    assert not Path("recrawl.db").exists()


def test_nothing_to_test_or_to_show():
    with pytest.raises(UnusableDatabaseError):
        ab(*TWO)
    open_database("recrawl.db", create=True).close()
    for arguments, message in [
        (TWO, "has no pages"),
        (("--show", "last"), "holds no A/B test"),
        (("--show", "first"), "names no test"),
        (("--resume", "1", "--seed", "0"), "leave out --seed"),
    ]:
        with pytest.raises(InputError, match=message):
            ab(*arguments)


def test_a_test_does_not_start_beside_a_running_crawl():
    with open_database("recrawl.db", create=True) as db, run_lock(db):
        with pytest.raises(InputError, match="is running"):
            ab(NOWHERE, *TWO)
        assert experiments.list_experiments(db) == []
