"""Adding, checking, pausing, removing and ignoring, in Chromium."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from scheduler.results.pages import list_pages
from scheduler.results.status import read_status
from scheduler.results.stored import stored_rules
from store.database import open_database
from tests.story import A, B, html
from tests.views.crawls import MARKUP


def press(tab, name, told):
    tab.get_by_role("button", name=name, exact=True).click()
    expect(tab.locator("#toast")).to_contain_text(told)


def confirm(tab, name, told):
    tab.get_by_text(f"{name}…").click()
    press(tab, name, told)


def states(db):
    return [page["state"] for page in list_pages(db)]


def shop(price, people, tip):
    return html(
        f"The kettle costs {price} euros.",
        f"Seen by {people} people since Monday.",
        f'</p><div class="tip box-1234">{tip}</div><p>It holds a litre.',
    )


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_page_is_added_to_an_empty_crawl_and_checked(tab, serve, web, kind, request):
    Path("recrawl.toml").write_text("host_delay = 0")
    target = request.getfixturevalue("postgres_url") if kind == "postgresql" else "recrawl.db"
    open_database(target, create=True).close()
    web.pages["/kettle"] = html("The kettle costs 10 euros.")
    serve(target, writable=True)()

    expect(tab.get_by_label("URLs")).to_be_focused()
    tab.keyboard.insert_text(f"{web.url}/kettle\n\n{web.url}/kettle#again\n")
    tab.get_by_label("Tags").fill("Shop")
    press(tab, "Add", "Added 1 page. 1 already here.")
    expect(tab.locator("h1")).to_have_text("Your crawl of 1 page has no copy yet.")
    tab.get_by_role("link", name="Pages", exact=True).click()
    tab.get_by_label("Tag").select_option("shop")
    tab.get_by_role("link", name=f"{web.url}/kettle").click()
    press(tab, "Check now", "The page has been fetched.")
    press(tab, "Check now", "The page has not changed.")
    web.pages["/kettle"] = html("The kettle costs twelve euros.")
    press(tab, "Check now", "The page has changed.")
    expect(tab.locator(".diff mark")).to_have_text(["10", "twelve"])
    tab.goto("about:blank")  # before the database is dropped


def test_what_cannot_be_added_is_named_and_stays_in_the_form(tab, serve, empty):
    Path("urls.txt").write_text(B)
    serve(writable=True)("add")
    for typed, told in (("urls.txt", "looks like a file"), (f"{A}\n{MARKUP}", "1 not taken")):
        tab.get_by_label("URLs").fill(typed)
        press(tab, "Add", told)
        expect(tab.get_by_label("URLs")).to_have_value(typed)
    expect(tab.locator("#toast li")).to_contain_text("<img src=x")
    assert [page["url"] for page in list_pages(empty)] == [A]
    tab.faults[:] = [fault for fault in tab.faults if "status of 400" not in str(fault)]


def test_a_sitemap_and_a_section_are_previewed_followed_and_removed(tab, serve, empty, web):
    Path("recrawl.toml").write_text("host_delay = 0")
    entries = "".join(f"<url><loc>{web.url}/{path}</loc></url>" for path in ("docs/a", "shop/b"))
    web.pages["/sitemap.xml"] = f"<urlset>{entries}</urlset>".encode()
    go = serve(writable=True)
    go("add")

    for kind, path, pages in (("A sitemap", "/sitemap.xml", "shop/b"), ("A section", "/docs/", "")):
        tab.get_by_label("URLs").fill(web.url + path)
        tab.get_by_label(kind).check()
        press(tab, "Preview", f"{web.url}/docs/a")
        assert ("shop/b" in tab.locator("#toast").inner_text()) == bool(pages)
        press(tab, "Add", "Following 1 source.")
    go("sources")
    expect(tab.locator("#rows tbody tr")).to_have_count(2)
    tab.get_by_text("Remove…").first.click()
    press(tab, "Remove", "no longer followed")
    assert [source["url"] for source in read_status(empty)["sources"]] == [f"{web.url}/docs/"]


def test_a_page_is_paused_resumed_removed_and_added_again(tab, serve, recent):
    recent.sees(A, html("a"))
    recent.sees(B, html("b"))
    serve(writable=True)("page", url=A)

    press(tab, "Pause", "Paused 1 page.")
    assert states(recent.db) == ["paused", "ok"]
    press(tab, "Resume", "Resumed 1 page.")
    assert states(recent.db) == ["ok", "ok"]
    confirm(tab, "Remove", "Removed 1 page.")
    expect(tab.locator("#summary .tag")).to_have_text("removed")
    assert states(recent.db) == ["ok"]
    press(tab, "Add again", "Added 1 page.")
    assert len(states(recent.db)) == 2


def test_ticked_pages_or_a_whole_list_are_acted_on(tab, serve, recent):
    recent.add(*(f"https://a.test/{number}" for number in range(60)), "https://b.test/")
    serve(writable=True)("pages", host="a.test")
    expect(tab.locator(".toolbar")).to_be_hidden()

    for key in "jxjjx":
        tab.keyboard.press(key)
    recent.sees("https://a.test/1", html("an update, which must leave the ticks alone"))
    expect(tab.locator("#rows .tag").nth(1)).to_have_text("ok")
    press(tab, "Pause", "Paused 2 pages.")
    assert states(recent.db)[:4] == ["paused", "ok", "paused", "new"]
    expect(tab.locator(".toolbar")).to_be_hidden()

    tab.get_by_label("Tick all rows").check()
    tab.get_by_label("all 60 in this list").check()
    confirm(tab, "Remove", "Removed 60 pages.")
    assert [page["url"] for page in list_pages(recent.db)] == ["https://b.test/"]


def test_ticked_pages_are_checked_and_each_trouble_is_named(tab, serve, recent, web):
    Path("recrawl.toml").write_text("host_delay = 0")
    web.pages |= {"/new": html("Here now"), "/old": (308, "/new"), "/broken": (403, "")}
    recent.add(*(web.url + path for path in web.pages))
    serve(writable=True)("pages")

    for told in ("Checked 3 pages.", f"{web.url}/old: it is now at {web.url}/new"):
        tab.get_by_label("Tick all rows").check()
        press(tab, "Check now", told)
    expect(tab.locator("#toast")).to_contain_text(f"{web.url}/broken: HTTP 403")
    expect(tab.locator("#rows .tag")).to_have_text(["ok", "moved", "failing"])


def test_parts_of_a_change_are_ignored_after_a_preview(tab, serve, recent):
    Path("recrawl.toml").write_text('[[rules]]\nmatch = "*"\nignore = "It holds.*"')
    recent.sees(A, shop(10, 55, "Descale often"))
    recent.sees(A, shop(10, 61, "Try our teapots"))
    go = serve(writable=True)
    go("page", url=A)

    tab.locator(".line", has_text="61").get_by_role("link").click()
    expect(tab.locator(".for-text input")).to_have_value("Seen by # people since Monday.")
    expect(tab.locator("#preview h2")).to_have_text("Some of this change would still count.")
    tab.locator(".for-text input").fill("no such words")
    expect(tab.locator("#preview h2")).to_have_text("This leaves out nothing of the page.")
    tab.locator(".for-text input").fill("Seen * since")
    expect(tab.locator("#compared")).to_have_text(
        re.compile(r"euros.\s+Monday.\s+Try our teapots$")
    )
    assert stored_rules(recent.db) == ()
    press(tab, "Ignore it on this page", "That part is now ignored.")
    expect(tab.locator(".diff :is(del, ins)")).to_have_text(
        ["- Descale often", "+ Try our teapots"]
    )
    expect(tab.locator("#rules")).to_contain_text("text like “Seen * since”")
    expect(tab.locator("#rules")).to_contain_text("stored rule 1: ignores “Seen * since”")

    tab.locator(".line", has_text="Descale").get_by_role("link").click()
    expect(tab.locator(".for-element input")).to_have_value("div.tip")
    expect(tab.locator("#preview h2")).to_have_text("This change would no longer count.")
    tab.get_by_label("This host").check()
    press(tab, "Ignore it on 1 page", "That part is now ignored.")
    expect(tab.locator("#diff")).to_contain_text("the same under today's rules")

    go("rules")
    expect(tab.locator("#stored tr").first).to_contain_text("Ignores “Seen * since”")
    expect(tab.locator("#in-file")).to_contain_text('ignore = ["It holds.*"]')
    expect(tab.locator("#stored tr").last).to_contain_text('exclude = ["div.tip"]')
    tab.get_by_text("Delete…").first.click()
    press(tab, "Delete", "The rule is deleted.")
    assert [(rule.match, rule.exclude) for rule in stored_rules(recent.db)] == [
        ("https://a.test/*", ("div.tip",))
    ]
