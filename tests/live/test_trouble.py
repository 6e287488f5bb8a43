"""Trouble with one page or visit, which must not stop the others."""

import asyncio
import time

from scheduler.actions import ab_test
from scheduler.actions.ab_design import AbRequest, design_test
from scheduler.detect import comparison
from scheduler.inputs.named_pages import read_sources
from scheduler.live.visit.turns import QuestionTurns
from scheduler.settings import Settings
from store.database import open_database
from store.run import loading
from tests.detect.desk import article
from tests.live.crawling import (
    DB,
    articles,
    crawling,
    events,
    in_turn,
    pages,
    until_more,
    until_states,
)
from tests.live.watching import until_events, until_visits
from tests.site import Site, html, until


async def test_a_page_that_cannot_be_judged_fails_alone(monkeypatch, caplog):
    def read(body, *rest, real=comparison.read):
        if b"odd" in body:
            raise RecursionError
        return real(body, *rest)

    monkeypatch.setattr(comparison, "read", read)
    site = Site(articles(3))
    async with site, crawling(urls := site.urls()) as crawler:
        await until_visits(urls, 1)
        site.pages["/0"] = html("Article 0 is odd")
        await until_states({urls[0]: "failing"})
        await until_visits(urls, 3)
        assert "RecursionError" in pages()[urls[0]]["detail"]
        assert await events(crawler, urls[0]) == ["added"]
        site.pages["/0"] = html("Article 0 is mended")
        await until_events(crawler, urls[0], "added", "changed")
    assert len([record for record in caplog.records if record.exc_info]) == 1


async def test_a_visit_that_waits_for_another_pages_noise_test_holds_no_connection(monkeypatch):
    real = QuestionTurns.in_turn
    monkeypatch.setattr(  # as patient as with a cycle of hours
        QuestionTurns, "in_turn", lambda self, asked, _, *rest: real(self, asked, 3600, *rest)
    )

    async def edited(request):
        await asyncio.sleep(0.05)  # so that probes of the other pages queue up
        return article("Now sent by rail", title=request.path)

    site = Site({f"/{n}": in_turn(article(title=f"/{n}"), edited) for n in range(6)})
    async with site, crawling(site.urls(), concurrency=1, probe_share=0.8, budget="100/s"):
        await until(lambda: all(page["changes"] == 1 for page in pages().values()), timeout=10)


async def test_an_overdue_retry_of_one_arm_may_start_before_the_other_arm_is_loaded(monkeypatch):
    def slowly(*arguments, real=loading.copy_rows, **which):
        time.sleep(1.1)  # longer than the dispatcher ever sleeps
        yield from real(*arguments, **which)

    async with Site(articles(4) | {"/bad": 403}) as site:
        settings = Settings(budget=50.0, duration=60.0, host_delay=0, seed=1)
        given = list(read_sources(site.urls()).pages.values())
        request = AbRequest(["uniform", "nutch"], "freshness", None, settings, given)
        with open_database(DB, create=True) as db:
            test = ab_test.store_test(db, design_test(request, given), given)
            for _ in range(2):
                stop = asyncio.Event()
                async with asyncio.TaskGroup() as group:
                    group.create_task(ab_test.run_test(db, test, settings, stop=stop))
                    await until_more(site, "/bad", 2)
                    await until_more(site, "/0", 2)
                    stop.set()
                monkeypatch.setattr(loading, "copy_rows", slowly)
    assert len(site.hits("/bad")) >= 4
