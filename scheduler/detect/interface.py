"""What the judge is given, what it may ask for, and what it gives back."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol, TypeVar

from scheduler.detect.host_notes import HostNotes
from scheduler.fetch.reply import Reply
from scheduler.records import Verdict
from store.rows import Copy, Page, StoredSketch, Version

T = TypeVar("T")

INLINE_SIZE = 48_000  # more is worked on in a thread


class HeldCopy(NamedTuple):
    """The copy that one arm holds of a page, with what is known of the page's host."""

    page: Page
    arm: int  # its id in the database
    copy: Copy
    host: HostNotes


class JudgeIO(Protocol):
    """The clock, stored versions and further fetches that judging one page's reply may need."""

    @property
    def cycle(self) -> float:
        """The crawl's cycle, in seconds."""

    def now(self) -> float:
        """Seconds since the epoch."""

    async def stored(self, arm: int, number: int) -> Version | None:
        """One of the page's stored versions."""

    async def sketch(self, arm: int) -> StoredSketch | None:
        """The latest that a judgement gave for the page, or an earlier one, with its body."""

    async def other_copies(self, arm: int) -> list[tuple[str, Version]]:
        """The URL and the copy of a few other pages of the host that are being visited."""

    async def refetch(self, url: str | None = None) -> Reply | None:
        """Fetch the page again, or one of those others, unconditionally and paid from the budget.

        A caller that cannot fetch gives None, and an untested difference counts as a change.
        """

    async def prepay(self, fetches: int) -> None:
        """Wait until the budget has paid for so many refetches. Those unused are refunded."""

    async def in_thread(self, work: Callable[[], T]) -> T:
        """Do work on a large body without holding up other visits."""

    async def pdf_text(self, body: bytes) -> str:
        """Empty for a PDF without text. A broken one raises UnreadableError."""

    def in_turn(self, question: tuple[str, ...]) -> AbstractAsyncContextManager[None]:
        """Let pages with the same question test it one after another, so that few need to."""


class Judgement(NamedTuple):
    """What a reply showed, and all that is to be stored because of it."""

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
    reason: str | None = None  # why the page is gone, unless the server's answer is the reason
    sketch: StoredSketch | None = None  # to replace the page's
