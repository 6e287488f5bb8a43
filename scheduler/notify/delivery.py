"""All the targets of a run's changes: its webhook and its alerts."""

import asyncio
from typing import Any

from scheduler.notify.alerts import alert_targets
from scheduler.notify.courier import Courier, FeedTarget
from scheduler.notify.webhook import WebhookTarget
from scheduler.results.deliveries import register_targets
from scheduler.settings import Settings
from store.database import Database


async def start_cursors(db: Database, settings: Settings) -> None:
    """Before a run's first visit, so that a new target misses none of its events."""
    names = {target.fact: target.name for target in _targets(settings)}
    await asyncio.to_thread(register_targets, db, names)


async def deliver(
    db: Database, settings: Settings, *, follow: bool = True, unhurried: asyncio.Event | None = None
) -> None:
    """Of several workers, only one may do this at a time.

    Unless following, it ends when each target has caught up or failed. A digest that is not yet
    due then waits for a later run. Once `unhurried` is set, a cancellation waits for the messages
    on their way however long they take, and only a second one cuts them off.
    """
    targets = _targets(settings)
    couriers = [Courier(db, target, unhurried or asyncio.Event()) for target in targets]
    tasks = [asyncio.create_task(courier.run(follow=follow)) for courier in couriers]
    try:
        for task in asyncio.as_completed(tasks):
            await task
        if follow:  # there is no target
            await asyncio.Event().wait()
    finally:
        for task in tasks:
            task.cancel()
        try:
            await asyncio.gather(*tasks, return_exceptions=True)
        finally:
            for target in targets:
                if isinstance(target, WebhookTarget):
                    await target.close()


def _targets(settings: Settings) -> list[FeedTarget[Any]]:
    return [*([WebhookTarget(settings)] if settings.webhook else []), *alert_targets(settings)]
