"""Replies that another crawler fetched, with no way to fetch again."""

import pytest

from scheduler import Crawler
from scheduler.core.planner import Planner
from scheduler.detect.judge import Judge
from scheduler.fetch.reply import Reply, Validators
from scheduler.live.clock import Clock
from scheduler.live.cluster.membership import SoleWorker
from scheduler.live.schedule.hosts import HostTable
from scheduler.live.schedule.loader import PageLoader
from scheduler.live.schedule.pages import PageTable
from scheduler.live.schedule.state import Schedule
from scheduler.live.statistics import RunCounts
from scheduler.live.visit.recorder import Recorder
from scheduler.settings import Settings
from store.database import open_database
from store.rows import CRAWL_ARM
from store.run.writer import Writer
from tests.live.crawling import DB, events, pages
from tests.unserved import NOWHERE

URL = f"{NOWHERE}/page"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Open on Mondays", "Open on Mondays"], ["added"]),
        (["Open on Mondays", "Closed for good"], ["added", "changed"]),
    ],
)
async def test_a_reply_from_elsewhere_is_judged_and_stored(texts, expected):
    async with Crawler(DB) as crawler:
        await crawler.add(URL)
        settings, clock = Settings(host_delay=0, probe_share=0, policy="uniform"), Clock()
        with open_database(DB, create=False) as db, Writer(db) as writer:
            planner, judge = Planner(settings, clock.now(), budget=1, cycle=1), Judge(settings)
            hosts = HostTable(planner, clock, writer, settings)
            schedule = Schedule(
                planner, clock, PageTable([CRAWL_ARM], judge.rules), hosts, SoleWorker()
            )
            await PageLoader(db, schedule).take_hosts(None, clock.now())
            counts = RunCounts([CRAWL_ARM], clock.now())
            recorder = Recorder(schedule, judge, writer, counts, on_new_state=lambda: None)
            for turn, text in enumerate(texts, 1):
                planner.replan(now := clock.now() + 10 * turn)
                (permit,) = planner.take(now, 1)
                visit = recorder.begin(permit)
                headers = {"Content-Type": "text/plain"}
                reply = Reply(
                    visit.request.url, 200, headers, text.encode(), Validators(None, None)
                )
                planner.release(permit, now)
                recorder.record(visit, await recorder.judge(visit, reply))
        assert await events(crawler, URL) == expected
    assert pages()[URL]["visits"] == 2
