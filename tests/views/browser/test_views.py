"""The report and the dashboard in headless Chromium."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from scheduler.settings import Settings
from scheduler.views import report
from scheduler.views.panels import PANELS
from store.database import open_database
from store.pages import add_pages
from store.rows import NewPage
from store.run.writer import Writer
from tests.views.crawls import HOSTILE_URL, MARKUP, add_test, dashboard, fill, period

# Pairs of chart labels that overlap, and labels that stick out of their card.
MISPLACED_LABELS = """() => [...document.querySelectorAll("svg[role=img]")].flatMap((chart) => {
  const card = chart.closest(".card").getBoundingClientRect();
  const labels = [...chart.querySelectorAll("text")]
    .map((text) => [text.textContent, text.getBoundingClientRect()])
    .filter(([, box]) => box.width);
  const meet = (a, b) =>
    a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1;
  return labels.flatMap(([name, box], place) => [
    ...(box.left < card.left || box.right > card.right ? [name] : []),
    ...labels.slice(0, place).filter(([, other]) => meet(box, other)).map(([n]) => `${n}|${name}`),
  ]);
})"""


@pytest.fixture
def url(crawl, tab):
    with dashboard(crawl.path) as address:
        yield address
        tab.goto("about:blank")


def open_report(tab, tmp_path, html):
    report.write(html, str(tmp_path / "report.html"))
    tab.goto((tmp_path / "report.html").as_uri())


def wait_for_charts(tab):
    for name in PANELS:
        expect(tab.locator(f"#{name} svg[role=img]:visible")).to_have_count(1)


def shown(tab, field):
    return tab.locator(f'[data-field="{field}"]')


def test_the_report_and_the_dashboard_draw_charts_and_agree_with_status(tab, url, cli, tmp_path):
    status = cli("status", "--json").json
    assert status["freshness"]["measured"] == 0.75
    assert tab.request.get(url + "api/status").json() == status

    def check(page):
        wait_for_charts(page)
        for name in PANELS:
            chart = page.locator(f"#{name} svg[role=img]:visible")
            assert chart.bounding_box()["height"] > 200
            assert chart.locator('[stroke="#0072b2"], [fill="#0072b2"], [fill="#56b4e9"]').count()
        expect(page.locator("h1")).to_have_text("Your copy of 59 pages was 75.0% fresh.")
        for name in ("measured", "predicted", "planned"):
            expect(shown(page, f"freshness.{name}")).to_have_text(
                f"{status['freshness'][name]:.1%}"
            )
        low, high = status["freshness"]["low"], status["freshness"]["high"]
        expect(page.locator(".answer p")).to_contain_text(f"{low:.1%} to {high:.1%}")
        expect(shown(page, "requests.total")).to_have_text(f"{status['requests']['total']:,}")
        for state, count in status["states"].items():
            expect(shown(page, f"states.{state}")).to_have_text(str(count))

    tab.goto(url)
    check(tab)

    cli("report", "-o", "out.html")
    offline = tab.context.browser.new_page(offline=True)
    seen = []
    offline.on("request", lambda request: seen.append(request.url))
    offline.on("console", lambda message: seen.append(message.text))
    offline.goto((tmp_path / "out.html").as_uri())
    check(offline)
    assert offline.evaluate("getComputedStyle(document.body).margin") == "0px"  # its style applies
    offline.close()
    assert seen == [(tmp_path / "out.html").as_uri()]


def test_search_for_a_page_and_open_its_diff(tab, url):
    tab.goto(url + "pages")
    expect(tab.locator("#rows tbody tr")).to_have_count(50)
    tab.get_by_role("link", name="Next").click()
    expect(tab.locator(".pager")).to_contain_text("51 to 60 of 60 pages")

    tab.get_by_role("searchbox").fill("H0.test/0")
    expect(tab.locator("#rows tbody tr")).to_have_count(1)
    tab.get_by_role("link", name="http://h0.test/0").click()

    expect(tab.locator(".diff del")).to_have_text("- The price is 10 euros.")
    expect(tab.locator(".diff ins")).to_have_text("+ The price is 11 euros.")
    expect(tab.locator(".diff mark")).to_have_text(["10", "11"])
    expect(tab.locator("#history tbody tr")).to_have_count(2)

    tab.go_back()
    expect(tab.get_by_role("searchbox")).to_have_value("H0.test/0")


def test_it_stays_current_and_keeps_the_readers_place(tab, url, crawl):
    tab.goto(url)
    wait_for_charts(tab)
    tab.locator("#calibration").scroll_into_view_if_needed()
    place = tab.locator("#calibration").bounding_box()["y"]
    with Writer(crawl) as writer:
        last = tab.request.get(url + "api/status").json()["time"]["covered_s"]
        writer.submit(period(tab.evaluate("Date.now()") / 1000, 160, probes=200, length=last / 99))
    expect(shown(tab, "freshness.measured")).to_have_text("77.5%")
    expect(tab.locator("#spending .caption")).to_contain_text("2,290 requests")
    assert tab.evaluate("scrollY") > 500
    assert tab.locator("#calibration").bounding_box()["y"] == pytest.approx(place, abs=30)

    tab.goto(url + "pages")
    tab.get_by_role("searchbox").press_sequentially("late")
    expect(tab.locator("#rows")).to_contain_text("No page matches.")
    add_pages(crawl, [NewPage("http://h0.test/late", "h0.test")], 0.0)
    expect(tab.locator("#rows")).to_contain_text("http://h0.test/late")
    expect(tab.get_by_role("searchbox")).to_have_value("late")
    expect(tab.get_by_role("searchbox")).to_be_focused()


def test_an_open_tab_fills_in_when_the_crawl_begins_and_says_when_it_is_cut_off(tab, tmp_path):
    with dashboard(tmp_path / "later.db") as url:
        assert tab.goto(url).status == 503
        with open_database(str(tmp_path / "later.db"), create=True) as db:
            expect(tab.locator("h1")).to_have_text("This crawl has no pages yet.")
            fill(db)
        expect(shown(tab, "freshness.measured")).to_have_text("75.0%")
        wait_for_charts(tab)
        expect(tab.locator("#offline")).to_be_hidden()
    expect(tab.locator("#offline")).to_be_visible()
    expect(shown(tab, "freshness.measured")).to_have_text("75.0%")
    tab.goto("about:blank")
    tab.faults[:] = [fault for fault in tab.faults if "Failed to load resource" not in str(fault)]


def test_markup_stays_text(tab, url):
    def visit(path, *texts):
        tab.goto(url + path)
        for text in texts:
            expect(tab.locator("main")).to_contain_text(text)
        assert tab.locator("main img, main script, [onerror], [onmouseover]").count() == 0
        schemes = tab.evaluate("[...document.links].map((link) => link.protocol)")
        assert set(schemes) == {"http:"}

    visit("pages", HOSTILE_URL, MARKUP)
    visit("changes", HOSTILE_URL, "javascript:alert(4)")
    visit("page?" + urlencode({"url": HOSTILE_URL}), f"+ Shop {MARKUP}", f"+ Note {MARKUP}")
    assert tab.title() == f"{HOSTILE_URL} · recrawl"
    assert tab.get_by_role("link", name="Open the live page").get_attribute("href") == HOSTILE_URL
    visit("pages?" + urlencode({"q": MARKUP}), "No page matches.")
    expect(tab.get_by_role("searchbox")).to_have_value(MARKUP)


def test_a_report_links_only_to_the_web(tab, crawl, tmp_path):
    open_report(tab, tmp_path, report.crawl_report(crawl, Settings()))
    expect(tab.locator("#changes")).to_contain_text("javascript:alert(4)")
    expect(tab.locator("#changes")).to_contain_text(HOSTILE_URL)
    assert set(tab.evaluate("[...document.links].map((link) => link.protocol)")) == {"http:"}
    assert tab.locator("script, [onmouseover]").count() == 0


@pytest.mark.parametrize("kind", ["crawl", "test"])
def test_nothing_overlaps_at_any_width(tab, crawl, tmp_path, kind):
    if kind == "test":
        add_test(crawl, policies=("stormcrawler", "optimal-point", "proportional"))
    html = report.experiment_report(crawl) if kind == "test" else None
    open_report(tab, tmp_path, html or report.crawl_report(crawl, Settings()))
    for width in (320, 375, 800, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.locator("svg[role=img]:visible").count() >= 3
        assert tab.evaluate(MISPLACED_LABELS) == [], width
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert len({tile.bounding_box()["y"] for tile in tab.locator(".tiles > div").all()}) == 1
