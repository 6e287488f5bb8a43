"""Pages that go, move, fail, or are replaced by a soft error."""

import json
import random

import pytest

from scheduler.detect.judge import Judge
from scheduler.fetch.reply import Fault, Reply, Validators, failure
from scheduler.settings import make_settings
from tests.detect.desk import CYCLE, Desk, article

TIMEOUT = failure("http://a.example/p0", Fault.TIMEOUT, "timed out")


async def crawled(pages, **options):
    desk = Desk(pages, **options)
    await desk.round()
    desk.events.clear()
    return desk


async def test_an_outage_does_not_publish_a_pages_end_twice_and_its_return_is_published():
    desk = await crawled(1)
    page = desk.serve[0]
    assert await desk.see(410, 500, TIMEOUT, 404, 410) == ["gone"] * 5
    assert await desk.see(page, page) == ["first", "unchanged"]
    assert desk.events == [(0, "gone"), (0, "added")]
    assert desk.held().copy.version == 1


async def test_a_single_404_is_forgotten():
    desk = await crawled(1)
    page = desk.serve[0]
    assert await desk.see(404, page, 404, page) == ["failed", "unchanged"] * 2
    assert (desk.events, desk.held().copy.notes) == ([], None)


async def test_the_first_404_of_a_whole_host_waits_for_the_other_pages():
    desk = await crawled(5)
    good = desk.serve
    desk.serve = dict.fromkeys(good, 404)
    assert await desk.verdicts(5, after=CYCLE / 8) == ["failed"] + ["suspect"] * 4
    for _ in range(10):
        verdicts = await desk.round()
    assert (verdicts, desk.events) == (["suspect"] * 5, [])

    desk.serve = good | {0: 404}
    assert await desk.round() == ["suspect"] + ["unchanged"] * 4
    assert await desk.round() == ["gone"] + ["unchanged"] * 4


async def test_many_pages_may_go_while_others_stay():
    desk = await crawled(10)
    desk.serve |= dict.fromkeys(range(9), 404)
    await desk.round()
    assert await desk.round() == ["gone"] * 9 + ["unchanged"]


@pytest.mark.parametrize("compare", ["main", "text", "bytes"])
@pytest.mark.parametrize(
    "soft_error",
    [
        "<h1>Sorry, /p{page} was not found</h1>",
        "<title>Just a moment...</title>Ray {time}",
        "<title>Hups</title><p>Sivua http://a.example/p{page} ei löydy",
        "<title>Hups</title><p>" + "Palvelu on tilapäisesti poissa käytöstä. " * 9,
        "",
    ],
    ids=lambda text: text[:24],
)
async def test_a_soft_error_is_held_from_the_first_page_that_shows_it(soft_error, compare):
    desk = await crawled(6, compare=compare)
    good, copies = desk.serve, dict(desk.copies)
    desk.serve = {p: lambda p=p: soft_error.format(page=p, time=desk.time) for p in good}
    assert await desk.verdicts(4, after=CYCLE / 16) == ["suspect"] * 4
    for _ in range(12):
        assert await desk.round() == ["suspect"] * 6
    assert desk.held().copy.checked_at == copies[0, 0].checked_at
    assert len(desk.host.dump()) < 500

    desk.serve = good
    assert await desk.round() == ["unchanged"] * 6
    assert desk.events == []
    assert not any(copy.notes for copy in desk.copies.values())


@pytest.mark.parametrize(
    ("text", "cycles"),
    [("<p>Sold out.", 2), ("<p>Down for maintenance.", 4), ("<p>" + "Quite new words. " * 20, 2)],
)
async def test_one_page_that_really_becomes_a_short_text_is_a_change_in_the_end(text, cycles):
    desk = await crawled(4)
    desk.serve[0] = text
    for _ in range(cycles + 1):
        await desk.round()
    assert desk.events == [(0, "changed")]
    assert not desk.host.soft_errors


@pytest.mark.parametrize("answer", [404, "<p>Ei löydy"])
async def test_downtime_is_not_time_for_other_pages_to_turn(answer):
    desk = await crawled(4)
    await desk.see(answer)
    assert await desk.verdicts(2, after=100 * CYCLE) == ["suspect"] * 2


async def test_pages_that_are_all_rewritten_at_once_are_changes_at_their_next_visit():
    desk = await crawled(4)
    desk.serve = {page: "<p>" + f"Rewritten {'wxyz'[page]}. " * 30 for page in range(4)}
    await desk.round()
    await desk.round()
    assert desk.events == [(page, "changed") for page in range(4)]


async def test_mirrors_may_change_to_one_text():
    desk = Desk(4)
    for text in ["<p>An old notice"] + ["<p>Something else"] * 8:
        desk.serve = dict.fromkeys(range(4), text)
        await desk.round()
    assert [kind for _, kind in desk.events].count("changed") == 4


async def test_a_short_page_that_mentions_an_error_is_an_ordinary_change():
    desk = await crawled(4)
    assert await desk.see(article("If the parcel is not found, call us.", "Page a")) == ["changed"]


def redirected(target, lasting, body=article(title="Elsewhere")):  # noqa: B008
    moved_to = target if lasting else None
    return Reply(target, 200, {}, body.encode(), Validators(b'"t"', None), moved_to=moved_to)


async def test_a_301_has_to_repeat():
    desk = await crawled(1)
    page, there, beyond = (
        desk.serve[0],
        redirected("http://b/", True),
        redirected("http://c/", True),
    )
    assert await desk.see(there, page, there) == ["suspect", "unchanged", "suspect"]
    assert await desk.see(there, there, beyond, beyond) == ["moved"] * 4
    assert desk.events == [(0, "moved")] * 2
    assert desk.held().copy.detail == "http://c/"


async def test_many_pages_redirected_to_one_long_page_are_suspect():
    desk = await crawled(5)
    login = redirected("http://a.example/login", False, "<p>" + "Sign in to go on. " * 200)
    desk.serve = dict.fromkeys(range(5), login)
    for _ in range(4):
        assert await desk.round() == ["suspect"] * 5


async def test_new_rules_catch_up_with_unstored_bytes_without_an_event():
    desk = Desk()
    old, new = (article() + f"<footer>{year}</footer>" for year in (2025, 2026))
    assert await desk.see(old, new) == ["first", "unchanged"]
    desk.judge = Judge(make_settings({"compare": "text"}))
    assert await desk.see(new, new, old) == ["unchanged", "unchanged", "changed"]
    assert desk.versions[0, 0, 2].body.decode() == new


async def test_a_version_keeps_its_headers_but_no_cookie():
    desk = Desk()
    desk.serve[0] = article(), {"Set-Cookie": "a=b", "Content-Encoding": "gzip", "X-A": "\udcff"}
    headers = json.loads((await desk.visit()).version.headers.encode())
    assert [name for name, _ in headers] == ["Content-Type", "Date", "X-A"]


@pytest.mark.parametrize("seed", range(40))
async def test_any_run_of_answers_keeps_the_books_straight(seed):
    chance = random.Random(seed)
    desk = Desk(3, gap=chance.choice([0.001, 1, 500]), compare=chance.choice(["main", "bytes"]))
    kinds = [
        lambda: article(f"Zähler {chance.randrange(1000)}"),
        lambda: article("<li>".join(chance.sample("abcd", 4))),
        lambda: (article(chance.choice("ab")), {"ETag": '"x"', "Last-Modified": "junk"}),
        lambda: (f"%PDF-{chance.randrange(3)}", {"Date": "Mon, 99 Jan 99999 00:00:00 GMT"}),
        lambda: chance.choice(["", "<p>Not found", 404, 410, 500, 304, TIMEOUT]),
        lambda: redirected("http://b/", chance.random() < 0.5),
    ]
    for _ in range(15):
        mix = chance.sample(kinds, chance.choice([1, 1, 2]))
        desk.serve = dict.fromkeys(range(3), lambda mix=mix: chance.choice(mix)())
        for page in chance.choices(range(3), k=6):
            old = desk.held(page).copy
            await desk.score([0, 1], page)
            found = await desk.visit(page)
            good = found.verdict in ("first", "changed", "unchanged")
            assert (found.copy.checked_at != old.checked_at) == good
            assert found.copy.version == old.version + bool(found.version)
            assert found.copy.changes == old.changes + (found.event == "changed")
            assert good or found.copy.fingerprint == old.fingerprint
            assert len(found.copy.notes or "") < 1000
    assert len(desk.host.dump()) < 4000
