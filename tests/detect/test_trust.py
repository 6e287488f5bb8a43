"""Validators and dates are believed as far as their host has earned it."""

import pytest

from tests.detect.desk import CYCLE, START, Desk, article, http_date


def priced(price, **headers):
    return article(f"${price}"), {name.replace("_", "-"): v for name, v in headers.items()}


async def test_a_stuck_etag_is_caught_without_probes_and_its_change_is_no_evidence():
    desk = Desk()
    await desk.see(priced(1, ETag='"x"'))
    desk.serve[0] = priced(2, ETag='"x"')
    judgements = [await desk.visit() for _ in range(10)]
    assert [judgement.undated for judgement in judgements if judgement.event] == [True]
    assert desk.trust("etag") == "distrusted"

    desk.serve[0] = priced(3, ETag='"x"')
    judgement = await desk.visit()
    assert (judgement.verdict, judgement.undated, desk.sent[-1]) == ("changed", False, None)


async def test_an_honest_date_is_still_sent_beside_a_stuck_etag():
    desk = Desk()
    for price in range(2):
        await desk.see(priced(price, ETag='"x"', Last_Modified=http_date(desk.time)), probe=True)
    assert (await desk.visit()).status == 304
    assert desk.sent[-1].etag is None


async def test_a_weak_etag_that_ignores_noise_is_no_lie():
    desk = Desk()
    desk.serve[0] = lambda: (article(f"Zählerstand {desk.time}"), {"ETag": 'W/"x"'})
    assert set(await desk.verdicts(30)) == {"first", "unchanged"}
    assert desk.trust("etag") == "unproven"


async def test_noise_that_repeats_by_chance_makes_no_liar_of_a_weak_etag():
    desk, winds = Desk(), iter([3, 3, 7, 7, 7, *range(10, 99)])
    desk.serve[0] = lambda: (article(f"Windstärke {next(winds)}"), {"ETag": 'W/"x"'})
    assert await desk.verdicts(5, probe=True) == ["first"] + ["unchanged"] * 4
    assert desk.trust("etag") == "unproven"


async def test_an_honest_host_earns_fewer_audits():
    desk = Desk()
    await desk.see(*(priced(price, ETag=f'"{price}"') for price in range(4)))
    assert desk.trust("etag") == "trusted"
    assert [(await desk.visit()).status for _ in range(80)].count(200) == 2


async def test_a_second_edit_within_the_second_of_a_fetch_is_found():
    desk = Desk()
    second = int(desk.time)
    headers = {"Last_Modified": http_date(second), "ETag": f'"{second:x}-1f4"'}
    assert await desk.see(priced(1, **headers), after=0.2) == ["first"]
    assert await desk.see(priced(2, **headers)) == ["changed"]
    assert (await desk.visit()).status == 304
    assert desk.trust("etag") == desk.trust("last_modified") == "unproven"


async def test_a_304_that_was_not_asked_for_is_a_failure():
    assert await Desk().see(article(), 304) == ["first", "failed"]


@pytest.mark.parametrize("skew", [0, -600, 86400])
async def test_honest_dates_give_the_age_of_a_change_on_any_clock(skew):
    desk, ages = Desk(), []
    for price in range(6):
        date = desk.time + CYCLE + skew
        desk.serve[0] = priced(price, Date=http_date(date), Last_Modified=http_date(date - 500))
        ages.append((await desk.visit()).change_age)
    assert ages == [None, None, None, 500, 500, 500]

    date = desk.time + 5 + skew
    desk.serve[0] = priced(9, Date=http_date(date), Last_Modified=http_date(date - 3))
    assert (await desk.visit(after=5)).change_age is None  # whole seconds say too little


@pytest.mark.parametrize("date", [lambda now: now, lambda _: 315532800, lambda _: START - 99])
@pytest.mark.parametrize("every", [1, 3])
async def test_a_date_that_is_always_now_or_frozen_gives_no_age(date, every):
    desk = Desk()
    for visit in range(30):
        desk.serve[0] = priced(visit // every, Last_Modified=http_date(date(desk.time + CYCLE)))
        assert (await desk.visit()).change_age is None
    assert desk.trust("dates") == "distrusted"
    assert await desk.see(priced(99, Last_Modified=http_date(date(desk.time)))) == ["changed"]
