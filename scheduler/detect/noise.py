"""Decide whether a difference is noise, by fetching the page again at once.

What differs between one request and the next, time after time, is not an edit. Each such fetch is
paid from the budget, so the outcome is remembered, for the page and for its host.
"""

import math
from collections import deque
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

from scheduler.content.noise.clocks import kept_time, shows_time
from scheduler.content.noise.differences import MAX_MASKS, find_masks
from scheduler.content.noise.masks import Mask
from scheduler.content.noise.ordering import looks_shuffled
from scheduler.content.noise.rotation import find_rotations, find_shuffle, link_blocks
from scheduler.content.reading import Reading
from scheduler.detect.comparison import GOOD_STATUSES, MAX_VERSIONS, ReplyComparison
from scheduler.detect.copy_state import CopyNotes
from scheduler.detect.host_notes import place_of
from scheduler.detect.trust import server_time, would_be_caught
from scheduler.units import HOUR

_RETESTS = (8, 32, 128)  # streaks of changes at which a steady page is looked at again
_FASTEST_RATE = 30.0  # real changes a cycle that must not pass for noise
_PREPAID = 5
_BEFORE_DISTRUST = 4  # fetches that must agree, since noise with few values repeats by chance
_LONGEST_GAP = 120.0  # seconds; fetches further apart are not back to back
_QUICK_RETURN = 4  # visits
_SETTLED, _SETTLED_IF_PROVEN = 5, 16  # visits at which an unstable page must look the same
_ORDER_STILL_FOR = 6 * HOUR  # a cache may keep one shuffle for long
_TURNS_AWAITED = 8  # fetches, within which a page that takes turns shows a known version
_STILL, _CLOCK_STILL_FOR = 3, 180.0


class _TestReasons(NamedTuple):
    """What speaks for spending fetches on a test of one difference."""

    places: list[str]  # of the differences that could be masked
    reordered: bool
    came_back: bool  # to the version before
    afresh: bool  # whatever the host's other pages have shown
    accusing: bool  # if this is a change, the host's validator loses its trust for good
    adrift: bool  # the text beside a mask has changed, so the mask has to be found again


async def forget_stopped(comparison: ReplyComparison) -> CopyNotes:
    """The notes without noise that has stopped, so that a mistake cannot hide edits for good."""
    notes = comparison.notes
    if notes.unstable:
        masked = CopyNotes(masks=notes.masks)
        shown = (await comparison.digest_of(comparison.reading, masked)).hex()
        still = notes.still_visits + 1 if shown == notes.last_shown else 1
        cached = notes.order != "kept" and not notes.proven
        since = (comparison.now if still == 1 else notes.still_since) if cached else 0.0
        settled = still >= (_SETTLED_IF_PROVEN if notes.proven else _SETTLED)
        if not settled or comparison.now - since < _ORDER_STILL_FOR:
            still = min(still, _SETTLED_IF_PROVEN)
            return notes._replace(last_shown=shown, still_visits=still, still_since=since)
        return masked
    if not comparison.same_bytes:
        return notes._replace(still_visits=0, still_since=0.0)
    masks, still, since = notes.masks, notes.still_visits + 1, notes.still_since or comparison.now
    if still >= _STILL:
        ticking = comparison.now - since < _CLOCK_STILL_FOR
        masks = tuple(mask for mask in masks if mask.shape == "clock" and ticking)
    if not masks:
        return CopyNotes()
    return notes._replace(masks=masks, still_visits=min(still, _STILL), still_since=since)


async def is_known(comparison: ReplyComparison, all_notes: Sequence[CopyNotes]) -> bool:
    """Whether a difference is a clock, or noise that the host or any of these notes has met."""
    known = [] if comparison.fingerprint.steady else comparison.held.host.noise(sure=False)
    masks = await _masks_without_fetch(comparison, known)
    for notes in all_notes:
        if await comparison.only_noise_under(notes._replace(masks=(*notes.masks, *masks))):
            return True
    return False


async def learn(comparison: ReplyComparison, recent_masks: deque[Mask]) -> tuple[CopyNotes, bool]:
    """The reply differs from the copy. Learn what noise there is, if there is cause to look.

    Gives the new notes, and whether the page is now known not to differ at every request.
    """
    held, reply, new = comparison.held, comparison.reply, comparison.reading
    copy, notes, fingerprint, streak = (
        held.copy,
        comparison.notes,
        comparison.fingerprint,
        comparison.streak,
    )
    if notes.order == "kept" != CopyNotes.parse(copy.notes).order:
        return notes, True  # the order that the page has just settled on is news
    if notes.lost_versions:
        if await _known_version_returns(comparison):
            versions = (*notes.versions, comparison.digest.hex())[-MAX_VERSIONS:]
            return notes._replace(versions=versions, lost_versions=notes.lost_versions - 1), True
        notes = notes._replace(lost_versions=0)
    etag, modified = reply.validators
    # A weak validator rightly stays put through noise, so look before calling it a lie.
    stuck = etag == copy.etag if etag else bool(modified and modified == copy.last_modified)
    afresh = (stuck and fingerprint.after_304) or streak in _RETESTS
    came_back = comparison.digest == fingerprint.previous_digest
    surprising = streak == 1 and (4 * copy.changes < copy.visits or bool(notes.masks))
    accusing = would_be_caught(held, reply)
    adrift = not all(mask.values(new.text or "") for mask in notes.masks)
    same_letters = bool(new.text) and comparison.letters == fingerprint.letters
    due = afresh or adrift or came_back or surprising or accusing or not fingerprint.steady
    if not (due or notes.unstable or notes.reordered or same_letters):
        if new.text and shows_time(new.text, server_time(reply, comparison.now)):
            notes = _with_masks(notes, await _masks_without_fetch(comparison, []), new)
        return notes, fingerprint.steady
    if (stored := await comparison.stored()) is None:
        return notes, fingerprint.steady

    host, old = held.host, stored[1]
    size = max(len(old.body), len(new.body))
    places, reordered = await comparison.work(size, lambda: _look_for_noise(old, new, notes))
    question = places if places or host.little_tested else [held.page.url]
    async with comparison.io.in_turn((host.name, *question)):
        adopted = _with_masks(notes, await _masks_without_fetch(comparison, host.noise()), new)
        if adopted != notes:
            notes = adopted
            if await comparison.only_noise_under(notes):
                return notes, True
            places, reordered = await comparison.work(
                size, lambda: _look_for_noise(old, new, notes)
            )
        reasons = _TestReasons(places, reordered, came_back, afresh, accusing, adrift)
        return await _test(comparison, notes, old, reasons, recent_masks)


async def _known_version_returns(comparison: ReplyComparison) -> bool:
    for _ in range(_TURNS_AWAITED):
        if (again := await _fetch(comparison)) is None:
            break
        if (await comparison.digest_of(again, comparison.notes)).hex() in comparison.notes.versions:
            return True
    return False


async def _masks_without_fetch(comparison: ReplyComparison, known: Sequence[Mask]) -> list[Mask]:
    """Clocks, and those of `known` that differ between the copy and the reply."""
    stored, new = await comparison.stored(), comparison.reading.text
    if stored is None or (old := stored[1].text) is None or new is None:
        return []
    then, now = await comparison.stored_at(), server_time(comparison.reply, comparison.now)
    last_seen = now - (comparison.now - (comparison.held.copy.checked_at or 0.0))

    def is_clock(values: tuple[str, ...]) -> bool:
        return kept_time(values[0], values[1], then, last_seen, now)

    def find() -> list[Mask]:
        clocks = find_masks([old, new], is_clock) if shows_time(new, now) else []
        return _differing(known, old, new) + clocks

    return await comparison.work(max(len(new), len(old)), find)


async def _test(
    comparison: ReplyComparison,
    notes: CopyNotes,
    old: Reading,
    reasons: _TestReasons,
    recent_masks: deque[Mask],
) -> tuple[CopyNotes, bool]:
    """Fetch again, unless the host's other pages have shown such a difference to be content."""
    host, new, fingerprint = comparison.held.host, comparison.reading, comparison.fingerprint
    size = max(len(old.body), len(new.body))
    places, reordered, came_back, afresh, accusing, adrift = reasons
    familiar, young = host.is_content(places), host.little_tested
    rotating = not fingerprint.steady and any(mask.shape == "block" for mask in host.noise_votes)
    retest = accusing or adrift or rotating or (afresh and (bool(places) or new.is_page))
    if not (young or came_back or reordered or retest or notes.unstable or not familiar):
        return notes._replace(reordered=0), True

    patience = 2 if came_back or reordered or (young and places) else 1
    caution = 2 if places and familiar else 1
    varies = await _varies(comparison, notes, _BEFORE_DISTRUST if accusing else patience)
    if varies is None:
        return notes, fingerprint.steady and not accusing
    if varies:
        # Where the budget is slow, hours may lie between two fetches.
        prompt = comparison.io.now() - comparison.now < _LONGEST_GAP
        known = [*host.noise(sure=False), *recent_masks] if prompt and not familiar else []
        learnt = await comparison.work(size, lambda: _explain(notes, new, varies, known))
        if learnt == notes:
            samples, needed = await _burst(comparison, notes, caution)
            prompt = comparison.io.now() - comparison.now < 3 * _LONGEST_GAP
            earlier = [old, new, varies] if prompt else [old]
            learnt = await comparison.work(
                size, lambda: _from_burst(notes, new, earlier, samples, needed)
            )
        for mask in learnt.masks:
            # On another page, a bare number or time may be anything.
            labelled = mask.shape == "token" or any(map(str.isalpha, mask.before + mask.after))
            if labelled and mask not in notes.masks:
                host.vote_noise(mask)
                if mask not in recent_masks:
                    recent_masks.append(mask)
        if not learnt.unstable:  # where pages take turns, any difference may be a turn
            host.count_test()
        # A page that is restless in no way that may be masked gets one more test.
        return learnt, learnt != notes or comparison.streak >= 1

    host.vote_content(places)
    host.count_test()
    quick = (comparison.held.copy.visits + 1 - fingerprint.changed_on) % 2**16 < _QUICK_RETURN
    if came_back and fingerprint.reverted and quick:  # A, B, A, B over several visits
        return notes._replace(
            versions=(fingerprint.digest.hex(), fingerprint.previous_digest.hex())
        ), True
    if not reordered:
        return notes._replace(reordered=0), True
    habit = notes.reordered >= (1 if comparison.streak else 2)
    return await comparison.work(size, lambda: _after_reordering(notes, old, new, habit)), True


def _after_reordering(notes: CopyNotes, old: Reading, new: Reading, habit: bool) -> CopyNotes:
    """A new order that stands still, as under a cache, is noise if it looks random or recurs."""
    order = find_shuffle([old, new], notes.masks)
    if habit or looks_shuffled(*(each.arranged(notes.masks, order) for each in (old, new))):
        return notes._replace(order=order, reordered=0)
    return notes._replace(reordered=notes.reordered + 1)


def _look_for_noise(old: Reading, new: Reading, notes: CopyNotes) -> tuple[list[str], bool]:
    """The places of differences that could be masked, and whether there is only a new order."""
    before, after = old.compared(notes.masks), new.compared(notes.masks)
    if before is None or after is None:
        return [], False
    if find_shuffle([old, new], notes.masks) != "kept":
        return [], True
    masks = find_masks([before, after], lambda _: True) or link_blocks(old, new)
    return [place_of(mask) for mask in masks], False


async def _varies(
    comparison: ReplyComparison, notes: CopyNotes, fetches: int
) -> Reading | Literal[False] | None:
    """The first of so many further replies that differs from the visit's; None if one fails."""
    digest = await comparison.digest_of(comparison.reading, notes)
    for _ in range(fetches):
        again = await _fetch(comparison)
        if again is None or await comparison.digest_of(again, notes) != digest:
            return again
    return False


async def _burst(
    comparison: ReplyComparison, notes: CopyNotes, caution: int
) -> tuple[list[Reading], int]:
    """Replies as close together as the host allows, and how many differences make noise."""
    io = comparison.io
    await io.prepay(_PREPAID)
    samples: list[Reading] = []
    digests: list[bytes] = []
    began, needed = 0.0, 2
    while sample := await _fetch(comparison):
        samples.append(sample)
        digests.append(await comparison.digest_of(sample, notes))
        pairs = len(samples) - 1
        if not pairs:
            began = io.now()
            continue
        gap = (io.now() - began) / pairs
        if gap > _LONGEST_GAP:
            return [], needed
        needed = caution * _differences_needed(gap, io.cycle)
        differences = sum(a != b for a, b in pairwise(digests))
        taking_turns = differences >= 3 and len(set(digests)) == 2
        if taking_turns or pairs - differences >= 2 or pairs > needed:
            break
    return samples, needed


async def _fetch(comparison: ReplyComparison) -> Reading | None:
    for _ in range(2):  # one stray error must not turn noise into an event
        if (reply := await comparison.io.refetch()) is None:
            break
        if reply.status in GOOD_STATUSES:
            return await comparison.read_again(reply)
        if reply.status in (429, 503):
            break
    return None


def _differences_needed(gap: float, cycle: float) -> int:
    """So many that even a fast page is most unlikely to make them by real changes."""
    chance = min(max(_FASTEST_RATE * gap / cycle, 1e-9), 0.5)
    return max(2, min(5, math.ceil(math.log(1e-4) / math.log(chance))))


def _explain(notes: CopyNotes, first: Reading, second: Reading, known: Sequence[Mask]) -> CopyNotes:
    """The notes with noise known from other pages, if that is all that two replies differ in."""
    masked = _with_masks(notes, _differing(known, first.text or "", second.text or ""), first)
    alike = first.compared(masked.masks) == second.compared(masked.masks)
    return masked if alike else notes


def _differing(masks: Sequence[Mask], old: str, new: str) -> list[Mask]:
    return [m for m in masks if (was := m.values(old)) and (now := m.values(new)) and was != now]


def _from_burst(
    notes: CopyNotes, reading: Reading, earlier: list[Reading], samples: list[Reading], needed: int
) -> CopyNotes:
    """What a burst of samples shows. `earlier` starts with the copy."""

    def is_noise(values: tuple[str, ...]) -> bool:
        return sum(a != b for a, b in pairwise(values)) >= needed and len(set(values)) > 2

    texts = [sample.text for sample in samples if sample.text is not None]
    replies = [*earlier[1:], *samples]
    if len(texts) == len(samples) > needed and find_shuffle(samples, ()) == "kept":
        masked = _with_masks(notes, find_masks(texts, is_noise), reading)
        alike = len({reply.digest(masked.masks, "words") for reply in replies}) == 1
        if not alike and (blocks := tuple(find_rotations(replies, needed))):
            spots = find_masks([sample.compared(blocks) or "" for sample in samples], is_noise)
            masked = _with_masks(notes, [*blocks, *spots], reading)
        # If much else keeps changing too, the page is simply a very fast one.
        if len({sample.digest(masked.masks, "words") for sample in samples}) <= 2:
            notes = masked
    order = find_shuffle(replies, notes.masks) if replies else "kept"
    if order not in ("kept", notes.order):
        return notes._replace(order=order, versions=(), proven=True)

    was, *digests = (r.digest(notes.masks, notes.order).hex() for r in (earlier[0], *replies))
    turns = [digest for digest, _ in groupby([was, *digests])]
    if len(set(digests)) > 1 and len(set(turns)) < len(turns):  # one of them came round again
        versions = tuple(dict.fromkeys([*notes.versions, *digests]))[-MAX_VERSIONS:]
        return notes._replace(versions=versions, proven=True)
    return notes


def _with_masks(notes: CopyNotes, new: Sequence[Mask], reading: Reading) -> CopyNotes:
    masks = notes.masks
    for mask in new:
        if reading.compared((*masks, mask)) != reading.compared(masks):
            masks = (*(old for old in masks if old.values(reading.text or "")), mask)[-MAX_MASKS:]
    # Digests made under other masks would never match again.
    return notes if masks == notes.masks else notes._replace(masks=masks, versions=())
