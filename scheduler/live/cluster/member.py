"""One worker's membership: its heartbeat, and the hosts that it takes and gives up."""

import asyncio
import logging
import os
import socket
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from scheduler.live.cluster.coordinator import Coordinator
from scheduler.live.cluster.lending import HostLoans
from scheduler.live.cluster.membership import HostHandler, Membership, Share
from scheduler.live.threads import in_background
from scheduler.settings import Settings
from store.cluster import leases
from store.cluster.fence import Epochs, Fence
from store.errors import StoreError, TransientStoreError
from store.rows import CRAWL_ARM
from store.run.writer import Writer
from store.running import wait_for_stand_in

log = logging.getLogger("recrawl.workers")

_BEATS_A_LEASE = 10
_LONGEST_BEAT = 0.5
_FIRST_BEATS = 0.1  # until the worker has a share
_TRUSTED_PART = 0.8  # of a lease; the rest lets a request arrive before another worker's can
_LARGEST_DEMAND = 1e30  # JSON has no infinity


def join(
    settings: Settings, writer: Writer, arm_ids: Sequence[int], *, only_if_first: bool = False
) -> Membership:
    """Enrol in the crawl on PostgreSQL, and put the writer behind the leases. Blocks."""
    worker = ClusterMember(settings, writer, list(arm_ids))
    worker.enrol(only_if_first=only_if_first)
    try:
        wait_for_stand_in(writer.db)
    except StoreError:
        worker.leave()
        raise
    return worker


class ClusterMember:
    """The membership of a worker that shares its crawl, kept up through leases in PostgreSQL."""

    def __init__(self, settings: Settings, writer: Writer, arms: list[int]) -> None:
        self._db, self._settings, self._writer, self._arms = writer.db, settings, writer, arms
        self._beat = min(settings.lease / _BEATS_A_LEASE, _LONGEST_BEAT)
        self._fence = writer.fence = Fence(self._refused)
        self._loans = HostLoans(writer.db, self._can_lend, self._beat)
        self._id = 0
        self._expelled = False
        self._leads = False
        self._overdue = False  # some other worker is
        self._share = Share(0.0, 0.0)
        self._held: set[int] = set()  # what the handler has been given
        self._loading: Collection[int] = ()
        self._trusted_until = (0.0, 0.0)  # on two clocks, since the monotonic one stops in sleep
        self._lapsed = False  # the hosts must be given up, whatever the next heartbeat says
        self._to_do = asyncio.Event()

    @property
    def alone(self) -> bool:
        return self._arms != [CRAWL_ARM]

    @property
    def leader(self) -> bool:
        return self._leads and self._share.visits > 0 and self._in_time()

    def holds(self, host_id: int) -> bool:
        if host_id not in self._held:
            return False
        self._lapsed = self._lapsed or not self._in_time()
        return not self._lapsed

    async def borrow(self, host_id: int) -> bool:
        patience = self._settings.timeout + self._settings.lease
        if not await self._loans.borrow(host_id, patience):
            return False
        if not self._in_time():
            self.give_back(host_id)
            return False
        return True

    def give_back(self, host_id: int) -> None:
        self._loans.give_back(host_id)

    async def run(self, handler: HostHandler) -> None:
        # Each in its own task: loading a large host must not delay a heartbeat.
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._keep_alive(handler))
                tasks.create_task(self._keep_leading())
                tasks.create_task(self._keep_hosts(handler))
                tasks.create_task(self._loans.run(handler, lambda: self._id))
        except ExceptionGroup as group:
            raise _first_cause(group)  # noqa: B904 - it keeps its own cause

    def leave(self) -> None:
        with suppress(StoreError):  # the leases will run out by themselves
            leases.resign(self._db)

    def enrol(self, *, only_if_first: bool = False) -> None:
        settings = self._settings
        name = f"{socket.gethostname()}:{os.getpid()}"
        self._id = leases.enrol(
            self._db, name, self._arms, settings.budget, settings.lease, only_if_first=only_if_first
        )
        self._expelled = False
        peers = leases.peers(self._db)
        log.info("joined as worker %d; workers in all: %d", self._id, len(peers))
        if any(peer.budget != settings.budget for peer in peers):
            log.warning("the workers' budgets differ; each spends its share of its own")

    def _can_lend(self, host_id: int) -> bool:
        return self.holds(host_id) and host_id not in self._loading

    async def _rest(self) -> None:
        await asyncio.sleep(self._beat if self._share.visits else min(self._beat, _FIRST_BEATS))

    def _in_time(self) -> bool:
        monotonic, wall = self._trusted_until
        return time.monotonic() < monotonic and time.time() < wall

    def _refused(self, lost: Epochs) -> None:
        """Called on the writer's thread."""
        log.warning("late results were refused, as their hosts' leases had ended")
        if any(self._fence.epochs.get(host_id) == epoch for host_id, epoch in lost.items()):
            self._lapsed = True

    async def _keep_alive(self, handler: HostHandler) -> None:
        while True:
            if not self._expelled:
                with suppress(TransientStoreError):
                    await self._renew(handler)
            self._lapsed = self._lapsed or (bool(self._held) and not self._in_time())
            if self._lapsed or self._expelled:
                self._to_do.set()
            await self._rest()

    async def _renew(self, handler: HostHandler) -> None:
        demand = None if self.alone else handler.demand()
        curve = None
        if demand is not None:
            curve = np.minimum(np.nan_to_num(demand), _LARGEST_DEMAND).tolist()
        # Counted from before the question, so this runs out before the database's lease does.
        trusted = _TRUSTED_PART * self._settings.lease
        until = time.monotonic() + trusted, time.time() + trusted
        beat = await in_background(
            partial(leases.renew, self._db, self._id, self._settings.lease, self._share, curve)
        )
        self._lapsed = self._lapsed or (bool(self._held) and not self._in_time())
        if beat is None:
            self._expelled, self._leads = True, False
            self._trusted_until, self._share = (0.0, 0.0), Share(0.0, 0.0)
            return
        self._trusted_until, self._leads = until, beat.leader
        if min(beat.granted) > 0 and beat.granted != self._share:
            self._share = Share(*beat.granted)
            handler.set_share(self._share)
        self._overdue = beat.overdue
        if beat.to_do:
            self._to_do.set()

    async def _keep_leading(self) -> None:
        """Any worker expels an overdue one, since that may be the leader."""
        coordinator = None
        while True:
            with suppress(TransientStoreError):
                if self._overdue and self._in_time():
                    self._overdue = False
                    for name in await in_background(partial(leases.expel_overdue, self._db)):
                        log.warning("worker %s is overdue; its hosts go to the others", name)
                if self._leads and self._in_time():
                    if coordinator is None or coordinator.me != self._id:
                        coordinator = Coordinator(self._db, self._settings, self._arms, self._id)
                    await in_background(coordinator.lead)
            await self._rest()

    async def _keep_hosts(self, handler: HostHandler) -> None:
        while True:
            await self._to_do.wait()
            self._to_do.clear()
            settled = False
            with suppress(TransientStoreError):
                settled = await self._settle_hosts(handler)
            if not settled:
                self._to_do.set()
                await self._rest()

    async def _settle_hosts(self, handler: HostHandler) -> bool:
        """Make what the handler has agree with the leases. False if that must wait."""
        if self._lapsed or self._expelled:
            if self._held:
                log.warning("the leases could not be renewed in time; giving up all hosts")
            await self._give_up(handler, set(self._held))
            self._lapsed = False
        if self._expelled:
            self._fence.epochs = {}
            await in_background(self.enrol)
        if not self._in_time() or not self._share.visits:
            return False
        mine = await in_background(partial(leases.claim, self._db, self._id))
        kept = {lease.host_id for lease in mine if lease.dealt_to == self._id}
        going = {lease.host_id for lease in mine} - kept
        coming = kept - self._held
        await self._give_up(handler, self._held - kept)
        self._fence.epochs = {lease.host_id: lease.epoch for lease in mine if lease.host_id in kept}
        if going or coming:
            # Whoever loads a host next, this worker included, must find all its results.
            await self._flush()
        if going:
            await in_background(partial(leases.release, self._db, self._id, going))
        if coming:
            await self._take(handler, coming)
        if going or coming:
            log.info("hosts held: %d", len(self._held))
        return True

    async def _take(self, handler: HostHandler, host_ids: Collection[int]) -> None:
        self._held.update(host_ids)
        self._loading = host_ids
        try:
            await handler.take_hosts(sorted(host_ids))
        except TransientStoreError:
            await self._give_up(handler, host_ids)
            raise
        finally:
            self._loading = ()

    async def _give_up(self, handler: HostHandler, host_ids: Collection[int]) -> None:
        if host_ids:
            await handler.give_up_hosts(sorted(host_ids))
            self._held.difference_update(host_ids)

    async def _flush(self) -> None:
        if not await in_background(partial(self._writer.flush, self._settings.lease / 2)):
            raise TransientStoreError("results are still waiting to be stored")


def _first_cause(error: BaseException) -> BaseException:
    return _first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
