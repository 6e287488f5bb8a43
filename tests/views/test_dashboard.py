"""The dashboard over HTTP."""

from urllib.parse import urlencode

import pytest
from aiohttp.test_utils import TestClient, TestServer
from lxml import html
from prometheus_client.parser import text_string_to_metric_families

from scheduler.views.dashboard import captioning
from scheduler.views.dashboard.cache import Cache
from scheduler.views.dashboard.server import make_app
from scheduler.views.dashboard.site import Site
from scheduler.views.panels import PANELS
from store.pages import add_pages
from store.running import run_lock
from tests.store.builders import new_pages
from tests.views.api.client import BEARER, serving
from tests.views.crawls import add_test, fill

VIEWS = ("/", "/?since=1h", "/pages", "/hosts", "/changes", "/experiments", "/sources", "/rules")
ROUTES = (*VIEWS, "/api/status", "/healthz", "/metrics", "/static/live.js")


@pytest.fixture
async def client(tmp_path):
    with Site(str(tmp_path / "recrawl.db"), None, refresh=0) as site:
        async with TestClient(TestServer(make_app(site, frozenset({"localhost", "box"})))) as made:
            yield made


async def document(client, path, status=200):
    reply = await client.get(path)
    assert reply.status == status, await reply.text()
    return html.fromstring(await reply.text())


def words(element):
    return " ".join(element.text_content().split())


def first_column(page):
    return [words(link) for link in page.xpath("//*[@id='rows']//tbody/tr/td/a[@class='url']")]


async def metrics(client):
    text = await (await client.get("/metrics")).text()
    return {
        (sample.name.removeprefix("recrawl_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


async def test_every_view_answers_on_both_databases(db, target):
    fill(db)
    add_test(db)
    paths = (*ROUTES, "/page?url=http://h0.test/0", *(f"/charts/{name}" for name in PANELS))
    with Site(target, None, refresh=0) as site:
        async with TestClient(TestServer(make_app(site, frozenset()))) as client:
            for path in paths:
                reply = await client.get(path)
                assert reply.status == 200, await reply.text()
                assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
                assert "unsafe" not in reply.headers["Content-Security-Policy"]
                assert ('role="img"' in await reply.text()) == ("charts" in path or "exp" in path)


@pytest.mark.parametrize("pages", [0, 3])
async def test_a_crawl_that_has_not_run_has_every_view(empty, client, pages):
    add_pages(empty, new_pages(pages), 0.0)
    for path in ROUTES:
        assert (await client.get(path)).status == 200, path
    for name in PANELS:
        assert "Appears once" in words(await document(client, f"/charts/{name}"))
    page = await document(client, "/page?url=http://h0.test/0", 200 if pages else 404)
    assert ("There is no copy yet." in words(page)) == bool(pages)
    assert not any(name[0] == "freshness_ratio" for name in await metrics(client))


async def test_health_follows_the_database_and_the_run(client, tmp_path, request):
    reply = await client.get("/healthz")
    assert reply.status == 503
    assert "recrawl.db" in (await reply.json())["error"]
    assert not list(tmp_path.iterdir())

    db = request.getfixturevalue("empty")
    assert await (await client.get("/healthz")).json() == {"ok": True, "running": False}
    with run_lock(db):
        assert await (await client.get("/healthz")).json() == {"ok": True, "running": True}


async def test_only_known_names_and_addresses_are_answered(crawl, client):
    for host in ("localhost:80", "LOCALHOST.", "box:8080", "127.0.0.1", "[::1]:80", "10.1.2.3:1"):
        assert (await client.get("/healthz", headers={"Host": host})).status == 200, host
    for host in ("evil.test", "localhost.evil.test", "127.0.0.1.evil.test:80", "box@evil.test"):
        for path in ("/", "/api/status", "/metrics", "/nothing"):
            reply = await client.get(path, headers={"Host": host})
            assert reply.status == 403
            assert "--allow-host" in await reply.text()


async def test_it_only_reads(crawl, client):
    with crawl.engine.connect() as connection:
        before = connection.exec_driver_sql("PRAGMA data_version").scalar()
        for path in (*ROUTES, "/page?url=http://h0.test/0"):
            assert (await client.get(path)).status == 200
            for method in ("POST", "PUT", "DELETE"):
                assert (await client.request(method, path)).status == 405
        assert connection.exec_driver_sql("PRAGMA data_version").scalar() == before


async def test_metrics_have_the_figures_and_name_no_page_or_host(crawl, client):
    found = await metrics(client)
    assert found["freshness_ratio", "measured"] == 0.75
    assert found["freshness_ratio", "predicted"] == pytest.approx(0.76)
    assert (found["probes_total", "fresh"], found["probes_total", "stale"]) == (150, 50)
    assert (found["requests_total", "visit"], found["paid_requests_total",]) == (1800, 2000)
    assert (found["pages", "ok"], found["pages", "failing"], found["paused_hosts",]) == (58, 1, 1)
    assert found["budget_requests_per_second",] == pytest.approx(100 / 3600)
    assert found["age_seconds", "planned"] == pytest.approx(300)
    assert ".test" not in str(found)

    reply = await client.get("/metrics", headers={"Accept": "application/openmetrics-text"})
    assert (await reply.text()).endswith("# EOF\n")


async def test_since_narrows_the_status(crawl, client):
    status = await (await client.get("/api/status?since=90m")).json()
    assert status["freshness"]["probes"] == 20
    assert "In the last 1.5 hours" in words(await document(client, "/?since=90m"))
    assert "Of 200 requests" in words(await document(client, "/charts/spending?since=90m"))


async def test_pages_are_filtered_sorted_and_paged(crawl, client):
    async def listed(**query):
        return first_column(await document(client, "/pages?" + urlencode(query)))

    assert await listed(state="failing") == ["http://h2.test/2"]
    assert await listed(host="h1.test", q="/5") == [f"http://h1.test/{n}" for n in (52, 55, 58)]
    assert (await listed(sort="rate"))[0] == "http://h2.test/59"
    assert await listed(q="%") == []
    assert len({*await listed(), *await listed(part=2)}) == 60
    assert await listed(part=99) == await listed(part=2)
    page = await document(client, "/pages?q=test&sort=url")
    assert page.xpath("//a[@rel='next']/@href") == ["pages?q=test&sort=url&part=2"]


async def test_hosts_show_spend_cap_errors_pauses_and_trust(crawl, client):
    page = await document(client, "/hosts")
    paused, busiest, stuck = (words(row) for row in page.xpath("//tbody/tr"))
    assert paused.startswith("h1.test paused resumes in 10 hours at its cap 19 200 10.0% 912/day")
    assert "960/day 30" in paused
    assert busiest.startswith("h0.test 21 1,200 60.0% 960/day 86,400/day 0")
    assert "ETag distrusted" in stuck
    assert first_column(await document(client, "/hosts?q=H2")) == ["h2.test"]
    assert first_column(await document(client, "/hosts?sort=name"))[0] == "h0.test"


async def test_changes_are_paged_back_to_the_first(crawl, client):
    newest = await document(client, "/changes")
    older = await document(client, "/" + newest.xpath("//a[@rel='next']/@href")[0])
    assert (len(first_column(newest)), len(first_column(older))) == (50, 13)
    assert first_column(older)[-1] == "http://h0.test/0"
    assert not older.xpath("//a[@rel='next']")


async def test_a_bad_address_gets_its_cause(crawl, client):
    cases = (
        ("/nothing", 404, "nothing here"),
        ("/static/..%2Frendering.py", 404, "nothing here"),
        ("/charts/pie", 404, "no such chart"),
        ("/page?url=http://h0.test/unknown", 404, "is not in this crawl"),
        ("/page", 404, "nothing here"),
        ("/experiments?id=7", 404, "no test 7"),
        ("/pages?state=sleepy", 400, "is not a state"),
        ("/pages?sort=size", 400, "should be one of"),
        ("/changes?kind=edited", 400, "not a kind of event"),
        ("/markdown?url=http://h0.test/0&version=9", 200, "no version 9"),
        ("/page?url=http://h0.test/0&against=2", 200, "version 2 twice"),
        ("/pages?part=-1", 400, "whole number"),
        ("/pages?q=%00", 400, "not text"),
        ("/changes?before=" + "9" * 30, 400, "whole number"),
        ("/?since=soon", 400, "is not a duration"),
        ("/?since=0", 400, "above 0"),
        ("/page?url=http://h0.test/0&version=9", 200, "no version 9"),
    )
    for path, status, cause in cases:
        assert cause in words(await document(client, path, status)), path
    reply = await client.get("/api/status?since=soon")
    assert reply.status == 400
    assert "is not a duration" in (await reply.json())["error"]


async def test_without_a_token_no_view_has_a_form_that_writes(crawl, client):
    for path in (*VIEWS, "/page?url=http://h0.test/0"):
        page = await document(client, path)
        assert not page.xpath("//form[@method] | //*[@type='checkbox']"), path
        assert not page.xpath("//a[contains(@href, 'ignore') or @href='add']"), path
    for path in ("/add", "/ignore?url=http://h0.test/0&line=2"):
        await document(client, path, 404)


async def test_an_action_on_a_whole_list_takes_just_the_pages_of_that_list(crawl, tmp_path):
    (tmp_path / "recrawl.toml").write_text('[[rules]]\nmatch = "*/1*"\ntags = "one"')
    filters = ({"host": "H1.test", "tag": "one"}, {"q": "/5"}, {"state": "failing"})
    async with serving("recrawl.db") as api:
        api.client.session.headers.update(BEARER)
        for given in (*filters, {"host": "h0.test", "sort": "rate"}):
            shown = first_column(await document(api.client, "/pages?" + urlencode(given)))
            await api.client.post("/do/pause", data=given | {"all": "1"}, raise_for_status=True)
            paused = first_column(await document(api.client, "/pages?state=paused"))
            assert sorted(paused) == sorted(shown) != [], given
            await api.client.post("/do/resume", data={"all": "1"}, raise_for_status=True)


async def test_a_list_that_is_slow_to_caption_is_finished_by_later_requests(
    crawl, client, monkeypatch
):
    monkeypatch.setattr(captioning, "_PATIENCE", 0)
    for path in ("/pages", "/changes"):
        assert (await document(client, path)).xpath("//table[@data-pending]")
    monkeypatch.setattr(captioning, "_PATIENCE", 60)
    await document(client, "/changes")
    monkeypatch.setattr(captioning, "_PATIENCE", 0)
    page = await document(client, "/changes")
    assert not page.xpath("//table[@data-pending]")
    assert len(page.xpath("//*[@class='title']")) == 50


async def test_a_slip_in_the_settings_file_leaves_the_lists_standing(crawl, client, tmp_path):
    (tmp_path / "recrawl.toml").write_text('[[rules]]\nmatch = "*/7"\ntags = "seven"')
    assert first_column(await document(client, "/pages?tag=seven")) == ["http://h1.test/7"]
    (tmp_path / "recrawl.toml").write_text("[[rules]")
    for path in ("/", "/changes"):
        await document(client, path)
    assert first_column(await document(client, "/pages?tag=seven")) == ["http://h1.test/7"]
    assert "recrawl.toml" in words(await document(client, "/rules", 400))


def test_what_was_slow_to_make_is_kept_longer():
    now = 0.0
    cache = Cache(least=1, factor=10, clock=lambda: now)

    def taking(seconds):
        def make():
            nonlocal now
            now += seconds
            return now

        return make

    assert (cache.get("slow", taking(2)), cache.get("quick", taking(0))) == (2, 2)
    now = 5.0
    assert (cache.get("slow", taking(0)), cache.get("quick", taking(0))) == (2, 5)
    now = 23.0
    assert cache.get("slow", taking(0)) == 23
