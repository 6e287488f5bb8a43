"""One visit, from the planner's permit to the rows that record it. Start reading at `visit`."""

from contextlib import AbstractAsyncContextManager
from typing import NamedTuple

from scheduler.fetch.reply import Reply
from scheduler.fetch.transport import Request
from scheduler.live.schedule.dispatcher import Dispatcher
from scheduler.live.visit.gateway import Gateway
from scheduler.live.visit.permits import HeldPermits, HostLostError
from scheduler.live.visit.recorder import Recorder, Visit
from scheduler.live.visit.redirects import may_share_credentials
from scheduler.live.visit.turns import QuestionTurns
from scheduler.records import Permit
from scheduler.urls import host_of
from store.errors import TransientStoreError

_LOST_HOST_WAIT = 0.5


class Visitor:
    """Makes the visits that recrawl fetches for itself."""

    def __init__(self, dispatcher: Dispatcher, gateway: Gateway, recorder: Recorder) -> None:
        self._dispatcher, self._gateway, self._recorder = dispatcher, gateway, recorder
        self._turns = QuestionTurns()

    async def visit(self, permit: Permit, permits: HeldPermits) -> None:
        gateway, recorder = self._gateway, self._recorder
        visit = self._rendered_if_ruled(recorder.begin(permit))
        try:
            reply = await gateway.fetch(visit.request, permits, own_status=visit.own_status)
        except Exception as error:
            reply = recorder.own_fault(visit, error)
        planner, clock, *_ = self._dispatcher.schedule
        # A page with a sure interval would rather go without a test for noise than wait for one.
        may_test = not permit.paid or planner.sure.can_afford_more(permit.page, clock.now())
        refetcher = (
            _GatewayRefetcher(gateway, visit.request, permits, self._turns) if may_test else None
        )
        judgement = await recorder.judge(visit, reply, refetcher)
        recorder.record(visit, judgement)

    async def visit_or_abandon(self, permit: Permit) -> None:
        """However the visit ends, the planner hears of it, and gets back what was not used."""
        planner, clock, *_ = self._dispatcher.schedule
        permits, recorded = HeldPermits(self._dispatcher, permit), False
        try:
            if planner.is_tracked(permit.page):
                await self.visit(permit, permits)
                recorded = True
        except (HostLostError, TransientStoreError):
            planner.put_off(permit.host, clock.now() + _LOST_HOST_WAIT)
        finally:
            permits.close()
            if not recorded:
                planner.abandon(permit, clock.now())

    def _rendered_if_ruled(self, visit: Visit) -> Visit:
        page = visit.held[max(visit.permit.arm, 0)].page
        if not self._dispatcher.schedule.pages.rules.for_page(page).render:
            return visit
        # A shell that has not changed may still show other data, so no 304 will do.
        request = visit.request._replace(validators=None, render=True, allows=self._may_ask_for)
        return visit._replace(request=request)

    def _may_ask_for(self, url: str) -> bool:
        return not self._gateway.robots.is_known_to_disallow(url)


class _GatewayRefetcher(NamedTuple):
    """Fetches a visit's page again through the gateway, when the judge tests for noise."""

    gateway: Gateway
    request: Request
    permits: HeldPermits
    turns: QuestionTurns

    async def refetch(self, url: str | None = None) -> Reply:
        self.permits.free = False
        return await self.fetch_other(url or self.request.url)

    async def fetch_other(self, url: str) -> Reply:
        own = self.request
        request = own._replace(
            url=url,
            validators=None,
            private_ok=own.private_ok and host_of(url) == host_of(own.url),
            credentials=may_share_credentials(own.url, url),
        )
        return await self.gateway.fetch(request, self.permits)

    async def prepay(self, fetches: int) -> None:
        await self.permits.prepay(fetches)

    def in_turn(self, question: tuple[str, ...]) -> AbstractAsyncContextManager[None]:
        return self.turns.in_turn(question, self.gateway.cycle / 4, self.permits.waiting)

    def robots_expire_in(self) -> float:
        return self.gateway.robots.time_left(self.request.url)
