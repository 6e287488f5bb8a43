"""What a policy has learnt comes back whole from bytes, and nothing else comes out of them."""

import json
from random import Random

import numpy as np
import pytest

from scheduler.core import packing
from scheduler.core.learning import columns, likelihoods
from scheduler.core.policies import POLICIES
from scheduler.records import Outcome, Verdict
from scheduler.units import DAY, HOUR
from tests.core.driver import drive, make_planner

PAGES = 90


def crawl(policy, halfway=lambda planner: None, days=5):
    """Of a large host and some small ones, where pages change by day more than by night."""
    planner = make_planner(PAGES, PAGES / DAY, hosts=[0] * 60 + [1, 2, 3, 4, 5] * 6, policy=policy)
    planner.arms[0].runner.hints.add(range(PAGES), [f"/{n % 7}/{n % 20}" for n in range(PAGES)])
    random = Random(1)

    def answer(visit):
        chance = visit.page % 5 / 5 * (visit.time % DAY < 9 * HOUR)
        return Verdict.CHANGED if random.random() < chance else Verdict.UNCHANGED

    drive(planner, days * DAY, answer)
    halfway(planner)
    return planner, drive(planner, (days + 2) * DAY, answer, start=days * DAY)


@pytest.mark.parametrize("policy", sorted(POLICIES))
def test_a_runner_that_was_packed_goes_on_to_the_same_visits(policy, monkeypatch):
    monkeypatch.setattr(packing, "_PIECE", 1001)

    def repack(planner):
        planner.arms[0].runner = packing.unpack(packing.pack(planner.arms[0].runner))

    (_, expected), (_, visits) = crawl(policy), crawl(policy, repack)
    assert len(visits) > PAGES
    assert visits == expected


def test_values_keep_their_types_their_layout_and_what_they_share():
    table = np.arange(6, dtype=np.float32).reshape(2, 3).T
    value = {
        1: [table, table],
        "x": (np.float32(0.1), float("inf"), None, {2}),
        (): np.zeros((0, 2)),
    }
    back = packing.unpack(packing.pack(value))
    assert repr(back) == repr(value)
    assert back[1][0] is back[1][1]
    assert back[1][0].flags.f_contiguous


@pytest.mark.parametrize("value", [len, lambda: 1, Random(), np.array([None])])
def test_what_cannot_come_back_is_refused_at_once(value):
    with pytest.raises(TypeError, match="cannot be packed"):
        packing.pack([value])


@pytest.mark.parametrize(
    "pieces",
    [
        [],
        [b"\xff"],
        [json.dumps([["object", ["random", "Random"], {}], []]).encode()],
        [json.dumps([["object", ["scheduler.core.planner", "Random"], {}], []]).encode()],
        [json.dumps([["array", 0, False], [["|O", [1]]]]).encode(), bytes(8)],
        [json.dumps([["array", 0, False], [["<f8", [2]]]]).encode(), bytes(8)],
        [json.dumps([["array", 0, False], [["<f8", [1]]]]).encode(), bytes(9)],
    ],
)
def test_other_bytes_are_refused(pieces):
    with pytest.raises(ValueError):
        packing.unpack(pieces)


def test_the_small_columns_of_a_large_crawl_give_nearly_the_same_plan(monkeypatch):
    def plan():
        planner = make_planner(PAGES, PAGES / DAY, hosts=3, policy="optimal")
        random = Random(1)
        for day in range(1, 31):
            for page in range(PAGES):
                changed = random.random() < (page % 5) ** 2 / 20
                verdict = Verdict.CHANGED if changed else Verdict.UNCHANGED
                planner.arms[0].record(page, Outcome(verdict, (day + page / PAGES) * DAY))
            made = planner.replan((day + 1) * DAY)
            if day == 10:  # it grows past the limit, and has a page that the plan leaves out
                planner.add_pages(np.zeros(1, int), np.ones(1))
        return made.arms[0].plan, sum(map(len, packing.pack(planner.arms[0].runner)))

    exact, size = plan()
    for module in (columns, likelihoods):
        monkeypatch.setattr(module, "MANY_PAGES", PAGES)
    rounded, smaller = plan()
    assert smaller < size - 40 * PAGES
    np.testing.assert_allclose(rounded.rate, exact.rate, rtol=0.01)
    np.testing.assert_allclose(rounded.interval, exact.interval, rtol=0.02)
