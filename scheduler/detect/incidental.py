"""Differences that are no edit, though no pattern or mask covers them.

They are told by setting the reply beside the stored copy. That is dear, so it is done only when
something in the reply alone suggests one: a line more or less, the time, or a gap in the template.
"""

from collections.abc import Iterator

from scheduler.content.noise.clocks import follows_time, may_follow_time, may_tell_time
from scheduler.content.noise.line_changes import LineChange, displaced_lines, line_changes
from scheduler.content.reading import Reading
from scheduler.content.vocabulary import SUGGESTIONS
from scheduler.detect.comparison import ReplyComparison, line_count
from scheduler.detect.templates import HostTemplates
from scheduler.fetch.reply import http_date

_MOST_LINES = 400  # that differ
_MOST_SUGGESTED_LINES, _MOST_LINES_TO_A_LINK = 40, 4


async def is_incidental(
    comparison: ReplyComparison, templates: HostTemplates, *, may_fetch: bool
) -> bool:
    """Whether all that differs is the title's presence, clocks, suggestions and the template."""
    new, masks, rules = comparison.reading, comparison.notes.masks, comparison.rules
    if new.text is None:
        return False
    # Someone who selects content, or asks for all the text, has said what counts.
    framed = new.is_page and rules.compare != "text" and not rules.select
    now = http_date(comparison.reply.headers.get("Date")) or comparison.now
    text, fingerprint = new.text, comparison.fingerprint

    if await _is_plain_edit(comparison, templates, text):
        return False

    def has_signs() -> bool:
        return may_follow_time(text, now) or (framed and SUGGESTIONS.search(text) is not None)

    if not (
        fingerprint.drifted
        or (new.is_page and line_count(new) != fingerprint.lines)
        or await comparison.work(len(text), has_signs)
        or (framed and await templates.may_have_changed(comparison))
    ):
        return False
    if (stored := await comparison.stored()) is None or stored[1].text is None:
        return False
    old, then = stored[1], await comparison.stored_at()

    def unexplained() -> tuple[list[str], list[LineChange]] | None:
        before, after = ((each.compared(masks) or "").split("\n") for each in (old, new))
        if old.titled != new.titled:
            before = after[: new.titled] + before[old.titled :]
        changes = line_changes(before, after)
        if sum(len(each.removed) + len(each.added) for each in changes) > _MOST_LINES:
            return None
        if framed:
            changes = _without_suggestions(changes, after, old, new)
        return after, [rest for each in changes for rest in _without_clocks(each, then, now)]

    if (found := await comparison.work(max(len(old.body), len(new.body)), unexplained)) is None:
        return False
    lines, changes = found
    if changes and framed:
        return await templates.explain(comparison, lines, changes, may_fetch=may_fetch)
    return not changes


async def _is_plain_edit(comparison: ReplyComparison, templates: HostTemplates, text: str) -> bool:
    """Whether a line is known to have gone that nothing here could account for."""
    sketch = None if comparison.notes.masks else await comparison.sketch_of_copy()
    if sketch is None or sketch.titled != comparison.reading.titled:
        return False

    def without_excuse() -> list[str]:
        known = comparison.sketched and comparison.sketched.replaced
        displaced = known or displaced_lines(sketch.compared, text)
        if len(displaced) > 1 and SUGGESTIONS.search(text):
            return []
        may_be_kept = len(displaced) != 1 or displaced[0] in text
        kept = set(text.split("\n")) if may_be_kept else ()
        return [line for line in displaced if line not in kept and not may_tell_time(line)]

    if not (gone := await comparison.work(len(text) + len(sketch.lines), without_excuse)):
        return False
    return not await templates.may_have_lost(comparison, gone)


def _without_clocks(change: LineChange, then: float, now: float) -> Iterator[LineChange]:
    at, removed, added = change
    if len(removed) == len(added):
        for place, (old, new) in enumerate(zip(removed, added, strict=True), at):
            if old != new and not follows_time(old, new, then, now):
                yield LineChange(place, [old], [new])
        return
    while removed and added and follows_time(removed[0], added[0], then, now):
        at, removed, added = at + 1, removed[1:], added[1:]
    while removed and added and follows_time(removed[-1], added[-1], then, now):
        removed, added = removed[:-1], added[:-1]
    yield LineChange(at, removed, added)


def _without_suggestions(
    changes: list[LineChange], lines: list[str], old: Reading, new: Reading
) -> list[LineChange]:
    """Less those among the links under "Related articles", if several links were exchanged."""
    headings = [at for at, line in enumerate(lines) if SUGGESTIONS.match(f"\n{line}\n")]
    for at in headings[:4] if changes else ():
        block = lines[at + 1 : at + 1 + _MOST_SUGGESTED_LINES]
        links = [place for place, line in enumerate(block) if line in new.links]
        if len(links) < 2 or not links[0] < (step := links[1] - links[0]) <= _MOST_LINES_TO_A_LINK:
            continue
        end = at + 1 + step * sum(place == links[0] + n * step for n, place in enumerate(links))
        within = [each for each in changes if at < each.at and each.at + len(each.added) <= end]
        added = [line for each in within for line in each.added]
        removed = [line for each in within for line in each.removed]
        exchanged = min(len(new.links.intersection(added)), len(old.links.intersection(removed)))
        if exchanged >= 2 and len(added) == len(removed):
            changes = [each for each in changes if each not in within]
    return changes
