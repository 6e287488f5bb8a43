"""Decide whether a difference is noise, by fetching the page again at once.

What differs between one request and the next, time after time, is not an edit. Each such fetch is
paid from the budget, so the outcome is remembered, for the page and in the lore of its host.
"""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from scheduler.content.clocks import kept_time, shows_time
from scheduler.content.learning import MAX_MASKS, find_masks, find_shuffle
from scheduler.content.masks import Mask
from scheduler.content.reading import Reading
from scheduler.detect import host_noise
from scheduler.detect.comparison import (
    GOOD_STATUSES,
    Inquiry,
    digest_of,
    read_reply,
    sent_at,
    work,
)
from scheduler.detect.copy_state import Notes
from scheduler.detect.trust import server_time, would_be_caught

_RETESTS = (8, 32, 128)  # streaks of changes at which a vetted page is looked at again
_MAX_VERSIONS = 6
_FASTEST_RATE = 30.0  # real changes a cycle that must not pass for noise
_PREPAID = 5
_BEFORE_DISTRUST = 4  # fetches that must agree, since noise with few values repeats by chance
_LONGEST_GAP = 120.0  # seconds; fetches further apart are not back to back
_QUICK_RETURN = 4  # visits
_SETTLED, _SETTLED_IF_PROVEN = 5, 16  # visits at which an unstable page must look the same
_STILL, _CLOCK_STILL_FOR = 3, 180.0


class Test(NamedTuple):
    notes: Notes
    vetted: bool


class _Doubts(NamedTuple):
    keys: list[str]  # of the differences that could be masked
    reordered: bool
    came_back: bool  # to the version before
    afresh: bool  # whatever the host's other pages have shown
    accusing: bool  # if this is a change, the host's validator loses its trust for good


def settle(notes: Notes, inquiry: Inquiry, shown: str, *, same_bytes: bool) -> Notes:
    """Forget noise that has stopped, so that a mistake cannot hide edits for good."""
    if notes.unstable:
        run = notes.run + 1 if shown == notes.last else 1
        if run < (_SETTLED_IF_PROVEN if notes.proven else _SETTLED):
            return notes._replace(last=shown, run=run)
        return Notes(masks=notes.masks)
    if not same_bytes:
        return notes._replace(run=0, still_since=0.0)
    since = notes.still_since or inquiry.now
    masks = notes.masks
    if notes.run + 1 >= _STILL:
        ticking = inquiry.now - since < _CLOCK_STILL_FOR
        masks = tuple(mask for mask in masks if mask.shape == "clock" and ticking)
    if not masks:
        return Notes()
    return notes._replace(masks=masks, run=min(notes.run + 1, _STILL), still_since=since)


async def test(
    inquiry: Inquiry, notes: Notes, digest: bytes, shared: host_noise.Shared, *, urgent: bool
) -> Test:
    """The reply differs from the copy. Learn what noise there is, if there is cause to look."""
    marks, copy, streak = inquiry.marks, inquiry.case.copy, inquiry.streak
    came_back = digest == marks.previous
    surprising = streak == 1 and (4 * copy.changes < copy.visits or bool(notes.masks))
    due = urgent or came_back or surprising or streak in _RETESTS or not marks.vetted
    accusing = would_be_caught(inquiry.case, inquiry.reply)
    due = due or accusing or notes.unstable or notes.reordered
    text = inquiry.reading.text
    if not due and not (text and shows_time(text, server_time(inquiry.reply, inquiry.now))):
        return Test(notes, marks.vetted)
    stored = await inquiry.stored()
    if stored is None:
        return Test(notes, marks.vetted)
    host, old, new = inquiry.case.host, stored[1], inquiry.reading
    if not due:
        return Test(_with_masks(notes, await known_masks(inquiry, []), new), marks.vetted)

    size = max(len(old.body), len(new.body))
    keys, reordered = await work(size, lambda: _look_for_noise(old, new, notes))
    question = keys if keys or host_noise.is_young(host) else [inquiry.case.page.url]
    async with shared.in_turn((host.name, *question), inquiry.errands.cycle / 4, inquiry.errands):
        adopted = _with_masks(notes, await known_masks(inquiry, host_noise.noise(host)), new)
        if adopted != notes:
            notes = adopted
            if await digest_of(old, notes) == await digest_of(new, notes):
                return Test(notes, True)
            keys, reordered = await work(size, lambda: _look_for_noise(old, new, notes))
        doubts = _Doubts(keys, reordered, came_back, urgent or streak in _RETESTS, accusing)
        return await _fetch_again(inquiry, notes, old, doubts, shared)


async def known_masks(inquiry: Inquiry, known: Sequence[Mask]) -> list[Mask]:
    """Clocks, and those of `known` that differ between the copy and the reply. No fetch."""
    stored, new = await inquiry.stored(), inquiry.reading.text
    if stored is None or (old := stored[1].text) is None or new is None:
        return []
    then, now = sent_at(stored[0]), server_time(inquiry.reply, inquiry.now)
    last_seen = now - (inquiry.now - (inquiry.case.copy.checked_at or 0.0))

    def is_clock(values: tuple[str, ...]) -> bool:
        return kept_time(values[0], values[1], then or last_seen, last_seen, now)

    def find() -> list[Mask]:
        clocks = find_masks([old, new], is_clock) if shows_time(new, now) else []
        return _differing(known, old, new) + clocks

    return await work(max(len(new), len(old)), find)


async def _fetch_again(
    inquiry: Inquiry, notes: Notes, old: Reading, doubts: _Doubts, shared: host_noise.Shared
) -> Test:
    host, new = inquiry.case.host, inquiry.reading
    size = max(len(old.body), len(new.body))
    keys, reordered, came_back, afresh, accusing = doubts
    familiar = host_noise.is_content(host, keys)
    young, retest = host_noise.is_young(host), accusing or (afresh and bool(keys))
    if not (young or came_back or reordered or retest or notes.unstable or not familiar):
        return Test(notes._replace(reordered=False), True)

    patience = 2 if came_back or reordered or (young and keys) else 1
    caution = 2 if keys and familiar else 1
    varies = await _varies(inquiry, notes, _BEFORE_DISTRUST if accusing else patience)
    if varies is None:
        return Test(notes, inquiry.marks.vetted and not accusing)
    if varies:
        # Where the budget is slow, hours may lie between two fetches.
        prompt = inquiry.errands.now() - inquiry.now < _LONGEST_GAP
        known = (
            [*host_noise.noise(host, sure=False), *shared.masks] if prompt and not familiar else []
        )
        learnt = await work(size, lambda: _explain(notes, new, varies, known))
        if learnt == notes:
            samples, needed = await _burst(inquiry, notes, caution)
            prompt = inquiry.errands.now() - inquiry.now < 3 * _LONGEST_GAP
            earlier = [old, new, varies] if prompt else [old]
            learnt = await work(size, lambda: _learn(notes, new, earlier, samples, needed))
        shared.found_noise(host, [mask for mask in learnt.masks if mask not in notes.masks])
        if not learnt.unstable:  # where pages take turns, any difference may be a turn
            host_noise.tested(host)
        # A page that is restless in no way that may be masked gets one more test.
        return Test(learnt, learnt != notes or inquiry.streak >= 1)

    host_noise.found_content(host, keys)
    marks = inquiry.marks
    quick = (inquiry.case.copy.visits + 1 - marks.changed_on) % 2**16 < _QUICK_RETURN
    if came_back and marks.returned and quick:  # A, B, A, B over several visits
        versions = (marks.digest.hex(), marks.previous.hex())
        return Test(notes._replace(versions=versions), True)
    if reordered and notes.reordered and inquiry.streak:
        order = find_shuffle([old.compared(notes.masks) or "", new.compared(notes.masks) or ""])
        return Test(notes._replace(order=order, reordered=False), True)
    return Test(notes._replace(reordered=reordered), True)


def _look_for_noise(old: Reading, new: Reading, notes: Notes) -> tuple[list[str], bool]:
    """The keys of differences that could be masked, and whether there is only a new order."""
    before, after = old.compared(notes.masks), new.compared(notes.masks)
    if before is None or after is None:
        return [], False
    if find_shuffle([before, after]) != "kept":
        return [], True
    return [host_noise.key(mask) for mask in find_masks([before, after], lambda _: True)], False


async def _varies(inquiry: Inquiry, notes: Notes, fetches: int) -> Reading | Literal[False] | None:
    """The first of so many further replies that differs from the visit's; None if one fails."""
    digest = await digest_of(inquiry.reading, notes)
    for _ in range(fetches):
        again = await _fetch(inquiry)
        if again is None or await digest_of(again, notes) != digest:
            return again
    return False


async def _burst(inquiry: Inquiry, notes: Notes, caution: int) -> tuple[list[Reading], int]:
    """Replies as close together as the host allows, and how many differences make noise."""
    errands = inquiry.errands
    await errands.prepay(_PREPAID)
    samples: list[Reading] = []
    digests: list[bytes] = []
    began, needed = 0.0, 2
    while sample := await _fetch(inquiry):
        samples.append(sample)
        digests.append(await digest_of(sample, notes))
        pairs = len(samples) - 1
        if not pairs:
            began = errands.now()
            continue
        gap = (errands.now() - began) / pairs
        if gap > _LONGEST_GAP:
            return [], needed
        needed = caution * _differences_needed(gap, errands.cycle)
        differences = sum(a != b for a, b in pairwise(digests))
        taking_turns = differences >= 3 and len(set(digests)) == 2
        if taking_turns or pairs - differences >= 2 or pairs > needed:
            break
    return samples, needed


async def _fetch(inquiry: Inquiry) -> Reading | None:
    for _ in range(2):  # one stray error must not turn noise into an event
        reply = await inquiry.errands.fetch(None)
        if reply.status in GOOD_STATUSES:
            return await read_reply(reply, inquiry.rules)
        if reply.status in (429, 503):
            break
    return None


def _differences_needed(gap: float, cycle: float) -> int:
    """So many that even a fast page is most unlikely to make them by real changes."""
    chance = min(max(_FASTEST_RATE * gap / cycle, 1e-9), 0.5)
    return max(2, min(5, math.ceil(math.log(1e-4) / math.log(chance))))


def _explain(notes: Notes, first: Reading, second: Reading, known: Sequence[Mask]) -> Notes:
    """The notes with noise known from other pages, if that is all that two replies differ in."""
    masked = _with_masks(notes, _differing(known, first.text or "", second.text or ""), first)
    alike = first.compared(masked.masks) == second.compared(masked.masks)
    return masked if alike else notes


def _differing(masks: Sequence[Mask], old: str, new: str) -> list[Mask]:
    return [m for m in masks if (was := m.values(old)) and (now := m.values(new)) and was != now]


def _learn(
    notes: Notes, reading: Reading, earlier: list[Reading], samples: list[Reading], needed: int
) -> Notes:
    """What a burst of samples shows. `earlier` starts with the copy."""

    def is_noise(values: tuple[str, ...]) -> bool:
        return sum(a != b for a, b in pairwise(values)) >= needed and len(set(values)) > 2

    texts = [sample.text for sample in samples if sample.text is not None]
    if len(texts) == len(samples) > needed and find_shuffle(texts) == "kept":
        masked = _with_masks(notes, find_masks(texts, is_noise), reading)
        # If much else keeps changing too, the page is simply a very fast one.
        if len({sample.fingerprint(masked.masks, "words") for sample in samples}) <= 2:
            notes = masked
    replies = [*earlier[1:], *samples]
    order = find_shuffle([reply.compared(notes.masks) or "" for reply in replies])
    if order not in ("kept", notes.order):
        return notes._replace(order=order, versions=(), proven=True)

    was, *digests = (r.fingerprint(notes.masks, notes.order).hex() for r in (earlier[0], *replies))
    turns = [digest for digest, _ in groupby([was, *digests])]
    if len(set(digests)) > 1 and len(set(turns)) < len(turns):  # one of them came round again
        versions = tuple(dict.fromkeys([*notes.versions, *digests]))[-_MAX_VERSIONS:]
        return notes._replace(versions=versions, proven=True)
    return notes


def _with_masks(notes: Notes, new: Sequence[Mask], reading: Reading) -> Notes:
    masks = notes.masks
    for mask in new:
        if reading.compared((*masks, mask)) != reading.compared(masks):
            masks = (*(old for old in masks if old.values(reading.text or "")), mask)[-MAX_MASKS:]
    # Digests made under other masks would never match again.
    return notes if masks == notes.masks else notes._replace(masks=masks, versions=())
