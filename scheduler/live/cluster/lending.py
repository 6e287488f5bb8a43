"""Borrowing and lending single turns, so that a host's delay holds whoever sends the request."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple

from scheduler.live.cluster.membership import HostHandler
from scheduler.live.threads import in_background
from store.cluster import loans
from store.cluster.loans import LoanKey
from store.database import Database
from store.errors import TransientStoreError

_BUSY_POLL = 0.05
_STAYS_BUSY = 3.0  # one loan is often followed by more


class _WantedLoan(NamedTuple):
    """A turn that this worker has asked another for."""

    host_id: int
    granted: asyncio.Event


class HostLoans:
    """Asks other workers for turns on their hosts, and grants them turns on this one's."""

    def __init__(self, db: Database, holds: Callable[[int], bool], poll: float) -> None:
        self._db, self._holds, self._poll = db, holds, poll
        self._numbers = count()
        self._wanted: dict[int, _WantedLoan] = {}  # until the turn is given back
        self._in_use: defaultdict[int, list[int]] = defaultdict(list)
        self._lent: dict[LoanKey, asyncio.Task[None]] = {}
        self._ready: set[LoanKey] = set()
        self._out: dict[LoanKey, int] = {}  # the hosts of loans that may have been used
        self._news = asyncio.Event()

    async def borrow(self, host_id: int, patience: float) -> bool:
        number = next(self._numbers)
        wanted_loan = self._wanted[number] = _WantedLoan(host_id, asyncio.Event())
        self._news.set()
        try:
            async with asyncio.timeout(patience):
                await wanted_loan.granted.wait()
        except BaseException as error:
            del self._wanted[number]
            if isinstance(error, TimeoutError):
                return False
            raise
        self._in_use[host_id].append(number)
        return True

    def give_back(self, host_id: int) -> None:
        if self._in_use[host_id]:
            del self._wanted[self._in_use[host_id].pop(0)]
            self._news.set()

    async def run(self, handler: HostHandler, me: Callable[[], int]) -> None:
        busy_until = 0.0
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._news.clear()
                with suppress(TransientStoreError):
                    await self._exchange(handler, me(), tasks)
                if self._wanted or self._lent:
                    busy_until = time.monotonic() + _STAYS_BUSY
                poll = _BUSY_POLL if time.monotonic() < busy_until else self._poll
                with suppress(TimeoutError):
                    async with asyncio.timeout(poll):
                        await self._news.wait()

    async def _exchange(self, handler: HostHandler, me: int, tasks: asyncio.TaskGroup) -> None:
        wanted = {number: wanted_loan.host_id for number, wanted_loan in self._wanted.items()}
        granted = set(self._ready)
        listed = await in_background(partial(loans.exchange, self._db, me, wanted, granted))
        asked = {}
        for loan in listed:
            borrower, number = loan.key
            if borrower != me:
                asked[loan.key] = loan.host_id
                if loan.granted:  # perhaps by the host's last holder
                    self._out[loan.key] = loan.host_id
            elif number in self._wanted and (loan.granted or self._holds(loan.host_id)):
                self._wanted[number].granted.set()
        await self._take_back(handler, self._out.keys() - asked.keys())
        for key in self._lent.keys() - asked.keys():
            self._ready.discard(key)
            self._lent.pop(key).cancel()
        for key, host_id in asked.items():
            if key not in self._lent and self._holds(host_id):
                self._lent[key] = tasks.create_task(self._lend(handler, key, host_id))

    async def _take_back(self, handler: HostHandler, ended: set[LoanKey]) -> None:
        if host_ids := {self._out[key] for key in ended}:
            await handler.take_back(host_ids)
        for key in ended:
            del self._out[key]

    async def _lend(self, handler: HostHandler, key: LoanKey, host_id: int) -> None:
        async with handler.lend(host_id):
            self._ready.add(key)
            self._out[key] = host_id
            self._news.set()
            await asyncio.Event().wait()  # until the loan is given back
