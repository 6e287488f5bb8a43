import asyncio
import json
import logging
import socket
import sys
from pathlib import Path

import numpy as np
import pytest

from scheduler import Crawler, InputError, RecrawlError, simulate
from scheduler.core.policies.plugin import PluggedIn
from scheduler.core.snapshot import Evidence
from scheduler.lab import simulator
from scheduler.lab.worlds import Events, SyntheticWorld
from scheduler.live.schedule import replan_loop
from scheduler.settings import make_settings
from scheduler.units import DAY
from tests.site import Site, html, running, until

ROOT = Path(__file__).resolve().parents[3]
EXAMPLE = "examples.square_root:SquareRoot"
SMALL = {"pages": 20, "seeds": 1, "duration": "5d"}


@pytest.fixture(autouse=True)
def _as_it_was(monkeypatch):
    log = logging.getLogger("recrawl")
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(log, name, getattr(log, name))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("mine", None)


def mine(*body):
    """A plug-in in the current folder, with these lines as its method."""
    lines = ["import numpy as np", "seen = []", "class Mine:", "  def shares(self, pages):"]
    Path("mine.py").write_text("\n".join([*lines, *(f"    {line}" for line in body)]))
    return "mine:Mine"


def install(monkeypatch, package, entry):
    folder = Path(package, f"{package}-1.0.dist-info").resolve()
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text(f"Name: {package}\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text(f"[recrawl.policies]\n{entry}\n")
    monkeypatch.syspath_prepend(folder.parent)


def test_the_example_beats_uniform_in_a_simulation(cli):
    assert len((ROOT / "examples/square_root.py").read_text().splitlines()) <= 22
    world = ("--pages", 200, "--mean-rate", "0.3/day", "--spread", 2, "--duration", "45d")
    printed = cli("simulate", *world, "--seeds", 1, "--policy", f"uniform,{EXAMPLE}", "--json")
    uniform, example = printed.json["results"]
    assert example["policy"] == EXAMPLE
    assert example["freshness"] > uniform["freshness"] + 0.01
    assert example["requests"] == pytest.approx(uniform["requests"], rel=0.01)


def test_the_example_in_a_test_and_in_a_run(recrawl):
    async def main():
        pages = {f"/{n}": html(f"Page {n}") for n in range(6)}
        async with Site(pages) as site:
            Path("examples").symlink_to(ROOT / "examples")
            quick = ("--budget", "40/s", "--host-delay", 0, "--duration", "1s", *site.urls())
            arms = ("--policy", f"uniform,{EXAMPLE}", "--db", "ab.db", "--json")
            test = await asyncio.to_thread(recrawl, "ab", *quick, *arms)
            await asyncio.to_thread(recrawl, "run", *quick, "--policy", EXAMPLE)
        async with Crawler() as crawler:
            return (
                json.loads(test.stdout),
                await crawler.status(),
                await crawler.explain(site.url("/0")),
            )

    test, status, page = asyncio.run(main())
    assert [arm["policy"] for arm in test["arms"]] == ["uniform", EXAMPLE]
    assert status["policy"] == EXAMPLE
    assert len(page["history"]) > 1
    assert f"plug-in policy {EXAMPLE}" in page["why"]


def visits_under(policy, days=50):
    world, visits = SyntheticWorld(np.array([0, 1, 5]) / DAY, seed=1), []
    settings = make_settings({"policy": policy, "budget": "8/day", "probe_share": 0, "seed": 1})
    simulator.run(world, settings, (0, days * DAY), on_copies=lambda _, some: visits.append(some))
    return world, Events.join(*visits)


def test_visits_follow_the_shares_and_a_plug_in_sees_what_they_found():
    world, visits = visits_under(mine("seen.append(pages)", "return [10, 20, 50]"))
    assert np.bincount(visits.page) == pytest.approx([50, 100, 250], abs=4)
    last, changes = sys.modules["mine"].seen[-1], world.changes(0, 50 * DAY)
    assert last.budget == pytest.approx(8 / DAY)
    for page in range(3):
        times = visits.time[visits.page == page]
        gaps = np.diff(times)
        changed = np.diff(np.searchsorted(np.sort(changes.time[changes.page == page]), times)) > 0
        # The last plan came a few visits before the end.
        assert any(
            np.allclose(last.gaps[page], gaps[end - 32 : end])
            and (last.changed[page] == changed[end - 32 : end]).all()
            for end in range(len(gaps) - 5, len(gaps) + 1)
        )
    assert last.rate[0] < last.rate[1] < last.rate[2]


def test_a_plug_in_cannot_damage_the_planner():
    _, clean = visits_under(mine("return pages.rate + 1e-6"), days=5)
    del sys.modules["mine"]
    _, spoilt = visits_under(
        mine(
            "shares = pages.rate + 1e-6",
            "for array in (pages.weight, pages.rate, pages.elapsed, pages.gaps, pages.changed):",
            "    assert array.base is None",
            "    array[:] = np.nan",
            "return shares",
        ),
        days=5,
    )
    assert np.array_equal(clean, spoilt)


@pytest.mark.parametrize("answer", ["pages.weight * 0", "pages.weight * 1e308", "pages.rate >= 0"])
def test_equal_shares_of_any_size_are_uniform(answer):
    uniform, own = simulate(policies=["uniform", mine(f"return {answer}")], **SMALL).results
    assert own.freshness == pytest.approx(uniform.freshness, abs=0.01)


def test_a_history_that_is_replayed_replaces_the_one_held():
    policy, nothing = PluggedIn(EXAMPLE, "freshness"), np.full(41, np.nan)
    gap = np.arange(1.0, 42)
    evidence = Evidence(np.array([1, *[0] * 40]), gap, gap, gap % 2 == 1, nothing, nothing)
    for _ in range(2):
        policy.learn(evidence, 2, 1.0)
        assert policy._gaps.tolist() == [list(range(10, 42)), [0] * 31 + [1]]
        policy.forget(np.array([0, 1]))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return 1 / 0", r"raised ZeroDivisionError at .*mine.py:5: division by zero"),
        ("raise SystemExit(0)", "raised SystemExit"),
        ("pass", "returned None"),
        ("return 1", "returned a single number"),
        ("return ['1'] * 20", "returned a list that holds no numbers"),
        ("return [[1], [1, 2]]", "returned a list that holds no numbers"),
        ("return pages.gaps", r"returned the shape \(20, 32\)"),
        ("return pages.weight[1:]", r"returned the shape \(19,\), and not one .* the 20 pages"),
        ("return -pages.weight", "returned -1.0 in row 0"),
        ("return pages.weight * np.nan", "returned nan in row 0"),
        ("return pages.weight * np.inf", "returned inf in row 0"),
    ],
)
def test_a_fault_names_the_plug_in(body, cause):
    with pytest.raises(RecrawlError, match=f"^the policy mine:Mine {cause}"):
        simulate(policies=[mine(body)], **SMALL)


@pytest.mark.parametrize("command", ["run", "ab", "simulate"])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent:Mine", "absent:Mine cannot be loaded (ModuleNotFoundError: No module named"),
        ("mine:Other", "mine:Other cannot be loaded (AttributeError"),
        ("mine:seen", "mine:seen is not a class with a method shares"),
        ("mine.py:Mine", "like package.module:Class"),
        ("mine", "package.module:Class"),
    ],
)
def test_a_bad_name_changes_nothing(cli, command, name, cause):
    mine("pass")
    policy = name if command == "run" else f"uniform,{name}"
    with socket.create_server(("127.0.0.1", 0)) as server:
        pages = [f"http://127.0.0.1:{server.getsockname()[1]}/"] * (command != "simulate")
        assert cause in cli(command, *pages, "--policy", policy, "--duration", "1s", status=2).err
    assert not Path("recrawl.db").exists()


def test_an_entry_point_gives_a_short_name(monkeypatch):
    install(monkeypatch, "one", f"My_Rule = {mine('return pages.weight')}\nuniform = absent:Mine")
    result = simulate(policies=["uniform", "my_rule"], **SMALL)
    assert [each.policy for each in result.results] == ["uniform", "my-rule"]
    install(monkeypatch, "two", f"my-rule = {EXAMPLE}")
    with pytest.raises(InputError, match=f"several policies are named my-rule; give {EXAMPLE} or"):
        simulate(policies=["my-rule"], **SMALL)


@pytest.mark.parametrize("name", ["mine:Mine", "my-rule"])
async def test_a_failure_loses_nothing_and_the_crawl_opens_without_the_plug_in(
    name, cli, monkeypatch
):
    target = mine(
        "seen.append(pages.gaps[:, -2].all())",
        "assert sum(seen) < 2, 'enough'",
        "return pages.weight",
    )
    monkeypatch.setattr(replan_loop, "_SAVE_EVERY", 0)  # so that `plan` has rates
    options = {"budget": "50/s", "host_delay": 0, "probe_share": 0}
    async with Site({f"/{n}": html(f"Page {n}") for n in range(3)}) as site:
        with monkeypatch.context() as patch:
            install(patch, "one", f"my-rule = {target}")
            async with Crawler(policy=name, **options) as crawler:
                with pytest.raises(RecrawlError, match=f"the policy {name} raised .*: enough"):
                    await crawler.run(site.urls(), duration=30)
        del sys.modules["mine"]
        Path("mine.py").write_text("open('imported', 'w'); raise ImportError('broken')")

        async with Crawler() as crawler:
            visits = sum([page["visits"] async for page in crawler.pages()])
            assert visits == len(site.log) - 1 > 6
            assert (await crawler.status())["requests"]["total"] == len(site.log)
            for command in ("status", "plan", "pages", f"explain {site.url('/0')}"):
                cli(*command.split())
            assert [page["verdict"] for page in await crawler.check(all=True)] == ["unchanged"] * 3
            assert not Path("imported").exists()
            with pytest.raises(InputError, match=f"the policy {name} .* another --policy"):
                await crawler.run(duration=1)
        async with Crawler(policy="optimal") as crawler, running(crawler):
            await until(lambda: len(site.log) > visits + 8)
