"""What passes between the crawl loop and the examiner, which judges one page's replies."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from scheduler.fetch.reply import Reply, Validators
from scheduler.records import Verdict
from store.rows import Copy, Page, Version


@dataclass(slots=True)
class HostMemory:
    """What the examiner knows of a host. `notes` is stored whenever `dirty` is set."""

    name: str
    notes: dict[str, Any] = field(default_factory=dict)
    dirty: bool = False
    pages: int = 0  # how many are tracked; kept by the crawl loop


class Errands(Protocol):
    """What the examiner may ask for during one visit."""

    async def fetch(self, validators: Validators | None) -> Reply:
        """Request the page, through robots.txt and redirects.

        The first call uses the visit's own turn. Each further one waits for the host and is paid
        from the budget.
        """

    async def prepay(self, fetches: int) -> None:
        """Wait until the budget has paid for so many fetches, which then wait only for the host.

        Those that go unused are refunded.
        """

    def waiting(self) -> AbstractContextManager[None]:
        """Meanwhile the visit waits for another, and leaves its connection to others."""

    async def stored(self, arm: int, number: int) -> Version | None:
        """One of the page's stored versions, read from the database."""

    def now(self) -> float:
        """Seconds since the epoch."""

    @property
    def cycle(self) -> float: ...


class Case(NamedTuple):
    """One copy to be visited."""

    page: Page
    arm: int  # its id in the database
    copy: Copy
    host: HostMemory


class Finding(NamedTuple):
    verdict: Verdict
    copy: Copy  # as it now stands, with this visit counted
    time: float  # when the reply that decided it arrived
    status: int | None
    version: Version | None = None  # a new one, numbered `copy.version`
    event: str | None = None  # added, changed, gone or moved
    change_age: float | None = None  # since the latest change, where a trusted date tells
    retry_in: float | None = None  # seconds; replaces the planner's own backoff
    private: bool = False  # the host is at a private address, so a page it moved to may be too
    undated: bool = False  # the change may be older than the last visit, which got a false 304
