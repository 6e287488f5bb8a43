"""A run, from its start to its clean end."""

import asyncio
from collections.abc import Callable

from scheduler.fetch.http import HttpTransport
from scheduler.live.cluster import join
from scheduler.live.cluster.membership import Membership, SoleWorker
from scheduler.live.progress import Progress
from scheduler.live.worker import Arms, Worker
from scheduler.one_thread import one_blas_thread
from scheduler.settings import Settings
from store.database import Database
from store.rows import CRAWL_ARM
from store.run.retention import Retention
from store.run.writer import Writer


async def crawl(
    db: Database,
    settings: Settings,
    *,
    arms: Arms | None = None,
    stop: asyncio.Event | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> None:
    """Crawl until `stop` is set, `settings.duration` is over, or this is cancelled.

    `arms` are pairs of an arm's id and its policy; by default the ordinary crawl's one. The
    caller holds the database's run lock.
    """
    arms = arms or [(CRAWL_ARM, settings.policy)]
    transport = HttpTransport(settings)
    with one_blas_thread():
        keep = Retention(settings.keep_visits, settings.keep_versions, settings.keep_events)
        writer = Writer(db, keep)
        membership: Membership = SoleWorker()
        try:
            if not db.is_sqlite:
                membership = await asyncio.to_thread(
                    join, db, settings, writer, [arm_id for arm_id, _ in arms]
                )
            async with transport:
                worker = await Worker.prepare(db, settings, arms, transport, writer, membership)
                await worker.run(stop or asyncio.Event(), on_progress)
        finally:
            await asyncio.to_thread(_close, writer, membership)


def _close(writer: Writer, membership: Membership) -> None:
    try:
        writer.close()
    finally:
        membership.leave()
