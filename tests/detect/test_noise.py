"""Noise that has to be learnt, and content that must never pass for it."""

import itertools
import json
import random
import time

import pytest

from scheduler.content.reading import CompareRules
from scheduler.detect.describe import compared_text, ignored
from tests.detect.desk import Desk, article

WORDS = [a + b + c for a in "bdfgk" for b in "aeiou" for c in "lmnrs"]
NOISE = {
    "counter": lambda r: f"Kävijöitä tänään {r.randrange(10**5):,}",
    "bare token": lambda r: f"{r.getrandbits(64):016x}",
    "beside the price": lambda r: f" in {r.randrange(10**4)} baskets, ref {r.getrandbits(40):x}",
    "weather": lambda r: (
        f"Tromsø: {' '.join(r.sample(WORDS, r.randint(1, 2)))}, {r.randint(-9, 30)}°"
    ),
    "fine clock": lambda r: f"Klo 10:31:07.{r.randrange(10**6):06}",
    "a list of counters": lambda r: "".join(f"<li>seen by {r.randrange(10**5)}" for _ in range(12)),
}


@pytest.mark.parametrize("kind", NOISE)
async def test_noise_is_learnt_before_any_event_and_a_digit_beside_it_still_counts(kind):
    desk, chance, price = Desk(), random.Random(1), "19.99"
    joint = "" if kind == "beside the price" else "<br>"
    desk.serve[0] = lambda: article(f"Price: ${price}{joint}{NOISE[kind](chance)}")
    assert await desk.verdicts(20) == ["first"] + ["unchanged"] * 19
    spent = desk.extra_fetches
    assert spent <= 7

    price = "19.98"
    assert await desk.verdicts(3) == ["changed", "unchanged", "unchanged"]
    assert desk.extra_fetches == spent
    notes = desk.held().copy.notes
    assert "$19.98" in compared_text(desk.versions[0, 0, 2], CompareRules(), notes)
    assert any(line.startswith("learnt") for line in ignored(CompareRules(), notes))


@pytest.mark.parametrize(
    "page",
    [
        lambda n: article(f"Price: ${n}.99"),
        lambda n: article(f"{n},99 €"),
        lambda n: article(f"Version 1.{n}"),
        lambda n: article(f"Commit {n * 2654435761:x}"),
        lambda n: article(" ".join(random.Random(n).sample(WORDS, 40))),
        lambda n: f"<h1>Live</h1><p>Reading number {n}</p>",
        lambda n: (json.dumps({"value": n}), {"Content-Type": "application/json"}),
        lambda n: (f"GIF89a{n}", {"Content-Type": "image/gif"}),
    ],
)
async def test_content_that_differs_at_every_request_is_never_masked(page):
    desk, count = Desk(), itertools.count(100)
    desk.serve[0] = lambda: page(next(count))
    assert await desk.verdicts(40) == ["first"] + ["changed"] * 39
    assert desk.held().copy.notes is None
    assert desk.extra_fetches <= 24
    assert desk.reads <= 6


async def test_fast_real_changes_are_not_masked_and_cost_few_fetches():
    desk, chance = Desk(pages=20, cycle=1.0, gap=0.005), random.Random(0)
    state = {}

    def serve(page):
        seen, value = state.get(page, (desk.time, 0))
        value += chance.expovariate(15) < desk.time - seen
        state[page] = desk.time, value
        return article(f"Seats left {value}", f"Flight {page}")

    desk.serve = {page: lambda page=page: serve(page) for page in range(20)}
    verdicts = [verdict for _ in range(30) for verdict in await desk.round()]
    assert verdicts.count("changed") == 580
    assert not any(copy.notes for copy in desk.copies.values())
    assert desk.extra_fetches <= 0.06 * 600


async def test_fetches_hours_apart_prove_nothing():
    desk = Desk(gap=7200)
    desk.serve[0] = lambda: article(f"Seats left {desk.time // 3600}")
    assert await desk.verdicts(5) == ["first"] + ["changed"] * 4


async def test_a_hosts_other_pages_take_up_its_noise_without_a_fetch():
    desk, count = Desk(pages=20), itertools.count()
    desk.serve = dict.fromkeys(range(20), lambda: article(f"Zählerstand {next(count)}"))
    await desk.round()
    assert await desk.round() == ["unchanged"] * 20
    assert desk.extra_fetches <= 8
    assert len({id(copy.notes) for copy in desk.copies.values()}) == 1


async def test_noise_that_is_added_later_gives_one_event():
    desk, count = Desk(), itertools.count()
    await desk.verdicts(10)
    desk.serve[0] = lambda: article(f"Zählerstand {next(count)}")
    assert await desk.verdicts(5) == ["changed"] + ["unchanged"] * 4


async def test_a_mask_is_dropped_when_its_value_stops_moving():
    desk, count = Desk(), itertools.count()
    desk.serve[0] = lambda: article(f"Seats left {next(count)}")
    await desk.verdicts(3)
    verdicts = await desk.see(*[article("Seats left 999")] * 5)
    assert verdicts.count("changed") == 1
    assert desk.held().copy.notes is None
    assert await desk.see(article("Seats left 998")) == ["changed"]


@pytest.mark.parametrize(
    "form",
    ["Klo %H:%M", "%H:%M:%S", "Nyt %A, %d %B %Y %I:%M %p", "Ora %a %b %d %H:%M:%S %Y", "Es %F %T"],
)
@pytest.mark.parametrize("every", [7, 4 * 3600 + 61])
async def test_a_clock_in_any_language_is_known_by_its_telling_the_time(form, every):
    desk, opens = Desk(), "10:00"
    india = 5.5 * 3600
    desk.serve[0] = lambda: article(
        f"{time.strftime(form, time.gmtime(desk.time + india))}<br>Opens at {opens}"
    )
    assert set(await desk.verdicts(30, after=every)) == {"first", "unchanged"}
    opens = "10:30"
    assert await desk.verdicts(2, after=every) == ["changed", "unchanged"]


async def test_a_time_that_is_edited_to_the_time_of_the_visit_is_a_change():
    desk = Desk()
    desk.time -= desk.time % 86400 - 9 * 3600
    pages = [article(f"Opens at {hour}:00") for hour in (10, 11, 12)]
    assert await desk.see(*pages) == ["first", "changed", "changed"]


A, B, C = (article(f"<p>{word * 30}") for word in ("alpha ", "beta ", "gamma "))


async def test_versions_that_take_turns_at_random():
    desk, chance = Desk(), random.Random(2)
    desk.serve[0] = lambda: chance.choice([A, B])
    assert (await desk.verdicts(100)).count("changed") <= 2
    assert desk.held().copy.state == "unstable"
    assert await desk.see(C) == ["changed"]


async def test_versions_that_take_turns_from_visit_to_visit_and_then_settle():
    desk = Desk()
    assert await desk.see(A, B, A, B, A, B) == ["first", "changed", "changed"] + ["unchanged"] * 3
    assert desk.held().copy.state == "unstable"
    assert (await desk.verdicts(6)).count("changed") == 1
    assert desk.held().copy.state == "ok"
    assert desk.versions[0, 0, desk.held().copy.version].body.decode() == B


async def test_reverts_with_time_between_them_are_all_changes():
    verdicts = await Desk().see(*([A] * 5 + [B] * 5) * 3)
    assert verdicts.count("changed") == 5


@pytest.mark.parametrize("item", ["<li>Item {}</li>", "<a>tag{}</a> "])
async def test_a_shuffle_is_no_change_but_a_new_item_is(item):
    desk, chance, items = Desk(), random.Random(3), [*range(6)]
    desk.serve[0] = lambda: article("".join(map(item.format, chance.sample(items, len(items)))))
    assert set(await desk.verdicts(20)) == {"first", "unchanged"}
    assert desk.held().copy.state == "unstable"
    items[0] = 9
    assert await desk.verdicts(3) == ["changed", "unchanged", "unchanged"]


async def test_a_shuffle_and_a_counter_on_one_page():
    desk, chance, count = Desk(), random.Random(3), itertools.count()
    desk.serve[0] = lambda: article(
        "<li>".join(["", *chance.sample(WORDS[:6], 6), f"Zählerstand {next(count)}"])
    )
    assert set(await desk.verdicts(20)) == {"first", "unchanged"}


async def test_one_reordering_is_a_change():
    first, second = article("<li>Ann<li>Bo<li>Cy"), article("<li>Bo<li>Ann<li>Cy")
    desk = Desk()
    assert await desk.see(first, second, second) == ["first", "changed", "unchanged"]
    assert desk.held().copy.state == "ok"


async def test_a_probe_of_several_arms_sees_through_noise_that_only_one_has_met():
    desk, count, price = Desk(), itertools.count(), 7
    desk.serve[0] = lambda: article(f"${price}<br>Zählerstand {next(count)}")
    await desk.visit(arm=1)
    await desk.verdicts(2, arm=2)
    spent = desk.extra_fetches
    assert await desk.score([1, 2]) == (False, False)
    price = 8
    assert await desk.score([1, 2]) == (True, True)
    assert desk.extra_fetches == spent
    await desk.visit(arm=2)
    assert await desk.score([1, 2]) == (True, False)
    for desk.serve[0] in (503, "<h1>Page not found</h1>"):
        assert await desk.score([1, 2]) is None


async def test_a_host_whose_pages_all_change_at_every_request_is_soon_left_untested():
    desk, count = Desk(pages=20, compare="bytes"), itertools.count()
    desk.serve = dict.fromkeys(range(20), lambda: article(next(count)))
    await desk.round()
    assert await desk.round() == ["changed"] * 20
    assert desk.extra_fetches <= 16


async def test_replies_from_a_crawler_that_cannot_fetch_again_are_judged_as_they_are():
    desk = Desk()
    desk.can_refetch = False
    assert await desk.see(A, B, B, C) == ["first", "changed", "unchanged", "changed"]
    assert len(desk.sent) == 4
