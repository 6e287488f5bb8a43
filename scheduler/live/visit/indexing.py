"""What `noindex` and a canonical URL mean for a page.

A page that a source found is left out. It counts as gone, so it is checked now and then, and
comes back if it no longer says so. Any other page is kept, and `noindex` is only its mark.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from scheduler.content.head import canonical_of, says_noindex
from scheduler.content.reading import CompareRules, read
from scheduler.content.session_ids import without_session
from scheduler.detect.interface import HeldCopy, JudgeIO, Judgement
from scheduler.detect.page_states import ENDED, setback
from scheduler.fetch.reply import Reply
from scheduler.records import Verdict
from scheduler.urls import host_of
from store.rows import Copy, State

FetchOther = Callable[[str], Awaitable[Reply]]

_NOINDEX, _DUPLICATE_OF = "noindex", "duplicate of "
_GOOD = (Verdict.FIRST, Verdict.UNCHANGED, Verdict.CHANGED)
_MOST_OWN_TEXT = 0.05  # the share of a duplicate's text that its canonical page may lack


async def heed_indexing(
    held: HeldCopy,
    reply: Reply,
    judgement: Judgement,
    token: str,
    io: JudgeIO,
    fetch_other: FetchOther | None,
) -> Judgement:
    """The judgement of a reply, amended by what the page asks of the crawler with this token."""
    if judgement.verdict not in _GOOD:
        return judgement
    page, copy = held.page, judgement.copy
    was_marked = reply.status == 304 and (held.copy.detail or "").endswith(_NOINDEX)
    if was_marked or (not reply.plain and says_noindex(reply.body, reply.headers, token)):
        if page.found:
            return _left_out(held, reply, judgement, "noindex", _NOINDEX)
        detail = f"{copy.detail}; {_NOINDEX}" if copy.detail else _NOINDEX
        return judgement._replace(copy=copy._replace(detail=detail))
    if page.found and fetch_other and (url := await _newly_preferred(held, reply, judgement, io)):
        original = await fetch_other(url)
        if await io.in_thread(partial(_stands_for, url, original, reply, token)):
            return _left_out(held, reply, judgement, "duplicate", _DUPLICATE_OF + url)
    return judgement


def is_left_out(copy: Copy) -> bool:
    return copy.state == State.GONE and (copy.detail or "").startswith((_NOINDEX, _DUPLICATE_OF))


def successor(before: Copy, judgement: Judgement) -> str | None:
    """The URL to start tracking in a page's place: where it has moved, or its canonical URL."""
    detail = judgement.copy.detail or ""
    if judgement.event == "moved":
        return detail
    is_new = judgement.reason == "duplicate" and detail != before.detail
    return detail.removeprefix(_DUPLICATE_OF) if is_new else None


def _left_out(
    held: HeldCopy, reply: Reply, judgement: Judgement, reason: str, detail: str
) -> Judgement:
    announced = held.copy.version and held.copy.state not in ENDED
    gone = setback(held, reply, judgement.time, Verdict.GONE, detail)
    return gone._replace(event="gone" if announced else None, reason=reason)


async def _newly_preferred(
    held: HeldCopy, reply: Reply, judgement: Judgement, io: JudgeIO
) -> str | None:
    """Another URL of the site that the page prefers, unless that was refuted for this content."""
    url, unchanged = held.page.url, judgement.verdict is Verdict.UNCHANGED
    if unchanged and judgement.copy.seen_hash == held.copy.seen_hash:
        return None
    named = canonical_of(reply.body, reply.headers, reply.url)
    if named is None or without_session(named) in (url, without_session(reply.url)):
        return None
    if host_of(named).removeprefix("www.") != host_of(url).removeprefix("www."):
        return None
    if unchanged and (old := await io.stored(held.arm, held.copy.version)):
        headers = {"Content-Type": old.content_type or "", "Link": reply.headers.get("Link", "")}
        if canonical_of(old.body, headers, reply.url) == named:
            return None
    return without_session(named)


def _stands_for(url: str, original: Reply, reply: Reply, token: str) -> bool:
    """Whether the page at `url` will be kept, and holds what the reply does (RFC 6596, 3).

    Many sites name their home page, or the first page of a list, as every page's canonical URL.
    """
    if original.status != 200 or without_session(original.url) != url:
        return False
    own = canonical_of(original.body, original.headers, original.url)
    if without_session(own or url) != url or says_noindex(original.body, original.headers, token):
        return False
    ours, theirs = (
        read(each.body, each.headers.get("Content-Type"), CompareRules()).text
        for each in (reply, original)
    )
    if not ours or not theirs:
        return reply.body == original.body
    lines, there = ours.split("\n"), set(theirs.split("\n"))
    lacking = sum(len(line) for line in lines if line not in there)
    return lines[0] in there and lacking <= _MOST_OWN_TEXT * len(ours)
