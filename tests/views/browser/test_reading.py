"""Seeing whether a crawl works, reading a change and finding a page, in Chromium."""

import asyncio
import json
import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from scheduler import Crawler
from scheduler.urls import normalise
from store.experiments import finish_experiment
from store.facts import set_fact
from store.listings import SourceRecord, put_records
from store.rows import Probe
from store.run.retention import Retention
from store.running import run_lock
from store.schema import probes
from store.sources import NewSource, add_sources
from tests.story import A, B, C, html
from tests.views.crawls import HOUR, add_test, fill, period


def titled(title, *paragraphs):
    return html(*paragraphs).replace(
        b"<html>", f"<meta charset=utf-8><title>{title}</title>".encode()
    )


def listed(tab):
    return tab.locator("#rows tbody td > a.url")


def tile(tab, label):
    return tab.locator(".tiles > div", has_text=label)


@contextmanager
def crawling(*urls):
    """A real run, on a thread of its own."""
    ended = threading.Event()

    async def run():
        async with Crawler("recrawl.db", budget="20/s", host_delay=0, policy="uniform") as crawler:
            await crawler.add(*urls)
            running = asyncio.create_task(crawler.run())
            await asyncio.to_thread(ended.wait)
            crawler.stop()
            await running

    thread = threading.Thread(target=asyncio.run, args=(run(),))
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def test_the_overview_says_how_many_pages_have_a_copy_and_leads_to_the_rest(tab, serve, recent):
    recent.sees(A, html("a"))
    recent.sees(B, html("b"))
    for number in range(18):
        state, detail = [("failing", "HTTP 500"), ("gone", None), ("disallowed", None)][number % 3]
        recent.loses(f"https://a.test/{number}", state, detail)
    recent.write(period(recent.now, 97, probes=100))
    go = serve()

    for words, state in (
        ("HTTP 500 (6)", "failing"),
        ("no such", "gone"),
        ("robots", "disallowed"),
    ):
        go()
        expect(tab.locator("h1")).to_have_text("2 of your 20 pages have a copy.")
        expect(tab.locator(".answer p")).to_contain_text("Your copy of 2 pages was 97.0% fresh.")
        tab.locator(".notices a", has_text=words).click()
        expect(tab.locator("#rows .tag")).to_have_text([state] * 6)


def test_a_diff_marks_the_words_of_each_kind_of_edit(tab, serve, recent):
    long = "All work and no play. " * 200
    edits = {
        A: ([f"{long}It ends on Monday."], [f"{long}It ends on Friday.", "So it goes."]),
        B: (["Open on Monday. Closed on Sunday."], ["Open on Monday.", "Closed on Friday."]),
        C: (["我们明天在北京开会。"], ["我们明天在上海开会。"]),
    }
    for url, versions in edits.items():
        for paragraphs in versions:
            recent.sees(url, titled("Hours", *paragraphs))
    go = serve()

    go("page", url=A)
    expect(tab.locator(".diff ins").first).to_have_text(re.compile(r"^\+ ….{150,250}on Friday.$"))
    expect(tab.locator(".diff mark")).to_have_text(["Monday", "Friday", "So it goes."])
    tab.get_by_role("link", name="Show whole lines").click()
    expect(tab.locator(".diff del")).to_have_text(f"- {long}It ends on Monday.")
    go("page", url=B)
    expect(tab.locator(".diff mark")).to_have_text(["Sunday", "Friday"])
    go("page", url=C)
    expect(tab.locator(".diff mark")).to_have_text(["北京", "上海"])


def test_pages_are_found_and_told_apart(tab, serve, recent):
    city, name = "https://пример.рф/wiki/Москва", "https://a.test/find?name=O'Brien"
    long = [f"https://a.test/{'folder/' * 20}{part}/{'more/' * 20}" for part in ("red", "blue")]
    recent.sees(normalise(city), titled("Столица", "text"))
    recent.add(normalise(name), A, *long)
    go = serve()
    go("pages")

    expect(listed(tab)).to_have_text([city, name, A, re.compile("….*/red/"), re.compile("/blue/")])
    assert len(listed(tab).last.inner_text()) < 130
    expect(tab.locator("#rows .title")).to_have_text(["Столица"])
    for typed, found in (("O'Brien", name), ("москва", city), (f"{A}#prices", A)):
        tab.keyboard.press("/")
        tab.keyboard.insert_text(typed)
        expect(listed(tab)).to_have_text([found])
        tab.keyboard.press("ArrowDown")
    tab.keyboard.press("Enter")
    expect(tab.locator("h1")).to_have_text(A)

    go("pages", q="Столица")
    expect(tab.locator("#rows")).to_contain_text("looks at URLs, and not at titles")
    go("pages", q="http://www.a.test/one/?utm_source=mail")
    tab.locator(".empty").get_by_role("link", name="a.test/one").click()
    expect(listed(tab)).to_have_text([A])


def test_sorting_by_rate_takes_live_pages_and_marks_guesses(tab, serve, recent):
    moved = "https://a.test/moved"
    for rate, url in enumerate((A, B, C, moved), 1):
        recent.sees(url, html("first"))
        recent.plans(url, rate / HOUR, HOUR, recent.now)
    for text in ("second", "third"):
        recent.sees(A, html(text))
        recent.sees_no_change(A)
    recent.loses(C, "gone")
    recent.loses(moved, "moved", A)
    serve()("pages")

    tab.get_by_label("Order").select_option("rate")

    expect(listed(tab)).to_have_text([B, A])
    expect(tab.locator("[data-label=Changes]")).to_have_text(
        ["every 30 minutes a guess", "every hour"]
    )


def test_a_page_says_what_will_really_happen_to_it(tab, serve, recent, cli):
    new, paused = "https://a.test/new", "https://a.test/paused"
    recent.now += 3600
    for url in (A, B, C, paused):
        recent.sees(url, html("text"))
        recent.plans(url, 1 / HOUR, HOUR, time.time() + 2 * HOUR)
    recent.loses(B, "gone", "HTTP 404", 404)
    recent.loses(C, "moved", A, 301)
    recent.add(new)
    cli("pause", paused)
    go = serve()

    with run_lock(recent.db):
        for url, words in (
            (A, "Next visit in 2 hours planned every 1 h"),
            (B, r"Next recheck in \d+ minutes"),
            (C, r"Next recheck in \d+ minutes"),
            (paused, "Next visit none until it is resumed"),
            (new, "First visit waiting"),
        ):
            go("page", url=url)
            assert re.fullmatch(
                words, " ".join(tab.locator(".tiles > div").nth(1).inner_text().split())
            )
            assert ("–" in tile(tab, "Changes about").inner_text()) == (url in (B, C, new))
        go("page", url=C)
        tab.get_by_role("link", name=A).click()
    expect(tile(tab, "Next visit")).to_contain_text("until a run starts; due in 2 hours")


def test_a_real_run_tells_of_a_move_and_of_a_host_that_is_down(tab, serve, empty, web):
    web.pages |= {"/old": (308, "/new"), "/new": html("Here now")}
    go = serve()
    with crawling(web.url + "/old"):
        go("pages", state="moved")
        listed(tab).click()
        expect(tab.locator("#history tbody tr").first).to_have_text(re.compile(r"moved.*308", re.S))

        web.stop()
        go()
        since = r"down since \d{4}-\S+ \S+: .*refused"
        expect(tab.locator(".notices")).to_contain_text(re.compile(since + ".* The next try is at"))
        go("hosts")
        expect(tab.locator(".trouble")).to_contain_text(re.compile(since + r"\W+Next try", re.S))
    expect(tab.locator(".trouble")).to_contain_text("The next run tries it again.")


def test_during_a_test_the_overview_is_its_progress(tab, serve, recent):
    recent.sees(A, html("a"))
    test = add_test(recent.db, finished=False)
    with run_lock(recent.db):
        serve()("pages")
        tab.locator("#rows").get_by_role("link", name="test", exact=True).click()
        tab.get_by_role("link", name="Overview").click()
        expect(tab.locator("h1")).to_contain_text("Test 1 has run for 17 minutes of 17 minutes.")
        expect(tab.locator("#stamp .tag")).to_have_text("test running")
        expect(tab.locator("#progress")).to_be_visible()
        assert "%" not in tab.locator("main").inner_text()
        finish_experiment(recent.db, test, time.time())
    expect(tile(tab, "With a copy")).to_be_visible()


def test_a_selection_holds_only_its_own_text_and_says_so(tab, serve, crawl):
    with run_lock(crawl):
        serve()()
        expect(tab.locator("#stamp .tag")).to_have_text("running")
        tab.locator("h1").select_text()
    expect(tab.locator("#stamp .tag")).to_have_text("not running")
    expect(tab.locator("#held")).to_be_visible()
    assert (
        tab.evaluate("String(getSelection())").strip()
        == "Your copy of 59 pages has been 75.0% fresh."
    )

    tab.evaluate("getSelection().empty()")
    expect(tab.locator("h1")).to_have_text("Your copy of 59 pages was 75.0% fresh.")
    expect(tab.locator("#held")).to_be_hidden()


def test_changes_are_searched_and_filtered_and_show_each_edit(tab, serve, recent):
    Path("recrawl.toml").write_text('[[rules]]\nmatch = "*/one"\ntags = "shop"')
    recent.keep = Retention(keep_versions=2)
    for price in (10, 11, 12):
        recent.sees(A, titled("Kettle", f"It costs {price} euros."))
    recent.sees(B, html("b"))
    recent.loses(B, "moved", "https://elsewhere.test/")
    go = serve()
    go("changes")

    expect(tab.locator(".gist > *")).to_have_text(["- It costs 11 euros.", "+ It costs 12 euros."])
    expect(tab.locator("#rows tbody tr").nth(3)).to_contain_text("This edit is no longer kept.")
    for address in set(tab.locator("#rows a").evaluate_all("all => all.map((a) => a.href)")):
        reply = tab.request.get(address)
        assert reply.ok and not re.search("no longer kept|no version", reply.text()), address
    tab.get_by_label("Tag").select_option("shop")
    expect(listed(tab)).to_have_text([A] * 3)
    tab.get_by_label("Event").select_option("added")
    expect(listed(tab)).to_have_text([A])
    tab.get_by_label("Tag").select_option("")
    tab.get_by_role("searchbox").fill("TWO")
    expect(listed(tab)).to_have_text([B])

    go("pages")
    tab.locator("#rows").get_by_role("link", name="shop").click()
    expect(listed(tab)).to_have_text([A])


def test_a_figure_has_one_rounding(tab, serve, recent):
    test = add_test(recent.db, finished=False)
    with recent.db.write() as connection:
        connection.execute(probes.delete())
    # The first arm alone is stale in one probe of 400.
    scores = (
        (arm, n, arm != test.arms[0] or n % 400 > 0) for arm in test.arms for n in range(8000)
    )
    recent.write(*(Probe(arm, n, n / 8, n % 47, fresh, 0, 0) for arm, n, fresh in scores))
    finish_experiment(recent.db, test, time.time())
    serve()("experiments")

    table = tab.locator(".card", has_text="In percentage points of freshness").inner_text()
    said = re.findall(r"([\d.]+) points", tab.locator(".answer p").inner_text())
    assert "+0.25" in table and said and all(figure in table for figure in said), (said, table)


def test_a_nested_unknown_path_has_the_usual_look(tab, serve, crawl):
    assert serve()("pages/a/b").status == 404
    assert tab.evaluate("getComputedStyle(document.body).margin") == "0px"
    tab.get_by_role("link", name="Hosts").click()
    expect(tab.locator("h1")).to_have_text("Hosts")
    tab.faults[:] = [fault for fault in tab.faults if "status of 404" not in str(fault)]


def test_any_two_versions_are_compared_and_read_as_markdown(tab, serve, recent):
    for price in (10, 11, 12):
        recent.sees(A, html(f"It costs <b>{price}</b> euros. &lt;img src=x&gt;"))
    serve()("page", url=A)
    expect(tab.locator(".diff mark")).to_have_text(["11", "12"])
    tab.locator("[name=against]").select_option("1")
    expect(tab.locator(".diff mark")).to_have_text(["10", "12"])
    tab.locator("[name=version]").select_option("2")
    expect(tab.locator(".diff mark")).to_have_text(["10", "11"])

    tab.get_by_role("link", name="Markdown").click()
    expect(tab.locator(".document")).to_contain_text("It costs **12** euros.")
    tab.locator("[name=version]").select_option("1")
    expect(tab.locator(".document")).to_contain_text("It costs **10** euros.")
    assert tab.locator("main img").count() == 0


def test_sources_hours_and_advice_are_shown(tab, serve, recent):
    db = fill(recent.db, pages=6)
    add_sources(db, [NewSource("http://h0.test/sitemap.xml", "h0.test", "sitemap")])
    with db.write() as connection:
        record = SourceRecord(0, 1, "http://h0.test/sitemap.xml", 0.925, 0.5, 2 * HOUR, {})
        put_records(connection, [record])
    recent.host("h0.test", notes=json.dumps({"hours": [[[480, 570]], [5, 6]]}))
    remedies = [["raise-budget", 0.4, 0, ""]]
    set_fact(db, "advice", {"policy": "optimal", "cycle": 2160.0, "remedies": remedies})
    go = serve()

    go()
    expect(tab.locator("#advice")).to_contain_text("would cut staleness by about 40%")
    go("hosts")
    hours = "Publishes 08:00 to 09:30 UTC. Quiet on Saturday and Sunday."
    expect(tab.locator("#rows tr", has_text="h0.test")).to_contain_text(hours)
    go("sources")
    expect(tab.locator("#rows td[data-label]")).to_have_text(["92.5%", "50.0%", "2 hours", "–"])
