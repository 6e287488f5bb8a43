"""Tell a change to a host's template from an edit to one of its pages.

A line that most of a host's pages have may be a banner, or may be "Open on Sundays". So a change is
the template's only when another page, fetched for the purpose, has changed in the same lines. The
host's notes then keep those lines, and its other pages need no such fetch.
"""

from collections import Counter, OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from scheduler.content.noise.differences import skeleton
from scheduler.content.noise.line_changes import LineChange, line_changes, lines_in
from scheduler.content.vocabulary import MONEY, VALUE_LABELS
from scheduler.detect.comparison import GOOD_STATUSES, ReplyComparison
from scheduler.detect.host_notes import MANY, short_hash
from scheduler.errors import UnreadableError
from scheduler.units import DAY

_HOSTS_KEPT, _MOST_SHARED = 1024, 1000
_OWN_TEXT = 60  # characters, without which a page is one of many that are alike
_PROSE = 80
_SAME_WORDS = 0.7  # the share that a reworded paragraph keeps


class _SharedLines(NamedTuple):
    """The hashes of the lines that most copies of a host's pages have."""

    lines: frozenset[int]
    until: float


class _OtherPage(NamedTuple):
    """Another page of the host, with the lines of its copy."""

    url: str
    lines: list[str]


class HostTemplates:
    """Knows which lines the pages of each recently changed host share, from a few of its copies."""

    def __init__(self) -> None:
        self._shared: OrderedDict[tuple[str, int], _SharedLines] = OrderedDict()

    async def may_have_changed(self, comparison: ReplyComparison) -> bool:
        """Whether the reply lacks a shared line, or its copy is older than the host's template."""
        host, copy = comparison.held.host, comparison.held.copy
        if host.pages < MANY:
            return False
        if (copy.checked_at or 0.0) <= host.template_changed_at:
            return True
        shared, text = await self._shared_lines(comparison), comparison.reading.text or ""
        return bool(shared) and not await comparison.work(
            len(text), lambda: shared.issubset(map(hash, text.split("\n")))
        )

    async def may_have_lost(self, comparison: ReplyComparison, lines: Sequence[str]) -> bool:
        """Whether all these lines may have been the template's."""
        host = comparison.held.host
        if host.pages < MANY:
            return False
        shared = await self._shared_lines(comparison)
        return all(hash(n) in shared or short_hash(n) in host.template_lines for n in lines)

    async def explain(
        self,
        comparison: ReplyComparison,
        lines: list[str],
        changes: list[LineChange],
        *,
        may_fetch: bool,
    ) -> bool:
        """Whether these changes, which lead to `lines`, are all the template's."""
        host, changed = comparison.held.host, lines_in(changes)
        if not await self.may_have_lost(comparison, [n for c in changes for n in c.removed]):
            return False
        shared = await self._shared_lines(comparison)

        def is_known(line: str) -> bool:
            return short_hash(line) in host.template_lines

        numbered = list(enumerate(lines))[comparison.reading.titled :]
        own = [at for at, line in numbered if hash(line) not in shared and line not in changed]
        if sum(len(lines[at]) for at in own) < _OWN_TEXT:
            return False
        prose = [at for at in own if len(lines[at]) >= _PROSE] or own
        for at, removed, added in changes:
            inserted = not removed and prose[0] < at <= prose[-1] and not all(map(is_known, added))
            if inserted or _is_content(LineChange(at, removed, added), own):
                return False

        places = [short_hash("|".join(c.removed) or f"{c.at <= prose[0]}") for c in changes]
        if may_fetch and not all(map(is_known, changed)):
            async with comparison.io.in_turn((host.name, "template")):
                if not (all(map(is_known, changed)) or host.is_content(places)):
                    seen = await _changes_elsewhere(comparison, {lines[at] for at in own}, shared)
                    if seen is not None and changed & seen:
                        host.note_template(changed & seen, comparison.io.now())
                    elif seen is not None:
                        host.vote_content(places)
        return all(map(is_known, changed))

    async def _shared_lines(self, comparison: ReplyComparison) -> frozenset[int]:
        key, now = (comparison.held.host.name, comparison.rules_number), comparison.now
        if key not in self._shared or self._shared[key].until <= now:
            # Visits that come meanwhile would each read the same copies.
            async with comparison.io.in_turn((key[0], "shared lines")):
                if key not in self._shared or self._shared[key].until <= now:
                    others = await _other_pages(comparison)
                    enough = len(others) >= MANY - 1
                    until = now + (DAY if enough else min(comparison.io.cycle, DAY))
                    self._shared[key] = _SharedLines(_shared_among(others), until)
                    if len(self._shared) > _HOSTS_KEPT:
                        self._shared.popitem(last=False)
        self._shared.move_to_end(key)
        return self._shared[key].lines


async def _other_pages(comparison: ReplyComparison) -> list[_OtherPage]:
    others = []
    for url, version in await comparison.io.other_copies(comparison.held.arm):
        if (reading := await comparison.read_stored(version)).is_page and reading.text:
            others.append(_OtherPage(url, reading.text.split("\n")))
    return others


def _shared_among(others: Sequence[_OtherPage]) -> frozenset[int]:
    """Half of the others make most, since the page at hand has the line too."""
    counts = Counter(line for other in others for line in dict.fromkeys(other.lines))
    lines = [hash(line) for line, count in counts.items() if count >= max(2, len(others) / 2)]
    return frozenset(lines[: _MOST_SHARED // 2] + lines[-_MOST_SHARED // 2 :])


async def _changes_elsewhere(
    comparison: ReplyComparison, own: set[str], shared: frozenset[int]
) -> set[str] | None:
    """The lines in which a page with other content has changed; None if there is no telling."""
    size = sum(map(len, own))
    others = await _other_pages(comparison)
    others = [page for page in others if 2 * sum(map(len, own.intersection(page.lines))) < size]
    if not others:
        return None
    other = max(others, key=lambda page: len(shared.intersection(map(hash, page.lines))))
    reply = await comparison.io.refetch(other.url)
    if reply is None or reply.status not in GOOD_STATUSES or reply.url != other.url:
        return None
    try:
        text = (await comparison.read(reply)).text or ""
    except UnreadableError:
        return None
    changes = await comparison.work(len(text), lambda: line_changes(other.lines, text.split("\n")))
    changed = lines_in(changes)
    # With nothing of its own left, it may be an error page.
    return changed if any(n not in changed and hash(n) not in shared for n in other.lines) else None


def _is_content(change: LineChange, own: list[int]) -> bool:
    """Whether a change is an edit even if every page has it. `own` numbers the page's own lines."""
    for old, new in zip(change.removed, change.added, strict=False):
        if MONEY.search(new) and skeleton(old) == skeleton(new):
            return True  # a new price
        words = set(old.split())
        reworded = len(words.intersection(new.split())) >= _SAME_WORDS * len(words)
        if reworded and len(old) >= _PROSE and own[0] < change.at <= own[-1]:
            return True  # a clause that the pages share
    values = (line for line in lines_in([change]) if len(line) < _PROSE)
    return own[0] < change.at and any(map(VALUE_LABELS.search, values))
