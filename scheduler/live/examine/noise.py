"""Decide whether a difference is noise, by fetching the page again at once.

What differs between one request and the next, time after time, is not an edit. Each such fetch is
paid from the budget, so the outcome is remembered: for the page in its marks and notes, and for
the host as the patterns that proved to be noise and those that proved to be content.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple
from zlib import crc32

from scheduler.live.examine.inquiry import (
    GOOD_STATUSES,
    Inquiry,
    digest_of,
    read_reply,
    sent_at,
    work,
)
from scheduler.live.examine.memory import Notes
from scheduler.live.examine.trust import server_time
from scheduler.live.finding import HostMemory
from scheduler.web.content import Reading
from scheduler.web.content.clocks import kept_time, shows_time
from scheduler.web.content.learning import MAX_MASKS, find_masks, find_shuffle
from scheduler.web.content.masks import Mask

_RETESTS = (8, 32, 128)  # streaks of changes at which a vetted page is looked at again
_VOTES = 2  # pages that must agree before the host's other pages go untested
_CALM_HOST = 3  # tests that found nothing, after which only likely noise is tested
_REMEMBERED = 32
_MAX_VERSIONS = 6
_FASTEST_RATE = 30.0  # real changes a cycle that must not pass for noise
_QUICK_RETURN = 4  # visits
_SETTLED, _SETTLED_IF_PROVEN = 5, 16  # visits at which an unstable page must look the same
_STILL, _CLOCK_STILL_FOR = 3, 180.0


class Test(NamedTuple):
    notes: Notes
    vetted: bool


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


async def test(inquiry: Inquiry, notes: Notes, digest: bytes, *, urgent: bool) -> Test:
    """The reply differs from the copy. Learn what noise there is, if there is cause to look."""
    marks, copy, streak = inquiry.marks, inquiry.case.copy, inquiry.streak
    came_back = digest == marks.previous
    surprising = streak == 1 and (4 * copy.changes < copy.visits or bool(notes.masks))
    due = urgent or came_back or surprising or streak in _RETESTS or not marks.vetted
    due = due or notes.unstable or notes.reordered
    text = inquiry.reading.text
    if not due and not (text and shows_time(text, server_time(inquiry.reply, inquiry.now))):
        return Test(notes, marks.vetted)
    stored = await inquiry.stored()
    if stored is None:
        return Test(notes, marks.vetted)
    old = stored[1]

    adopted = await known_masks(inquiry, _votes(inquiry.case.host, _VOTES) if due else [])
    notes = _with_masks(notes, adopted, inquiry.reading)
    if not due or await digest_of(old, notes) == await digest_of(inquiry.reading, notes):
        return Test(notes, marks.vetted or due)
    return await _fetch_again(inquiry, notes, old, came_back=came_back, urgent=urgent)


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
        masks = [m for m in known if (a := m.values(old)) and (b := m.values(new)) and a != b]
        return masks + (find_masks([old, new], is_clock) if shows_time(new, now) else [])

    return await work(len(new) + len(old), find)


def host_masks(host: HostMemory) -> list[Mask]:
    return _votes(host, 1)


async def _fetch_again(
    inquiry: Inquiry, notes: Notes, old: Reading, *, came_back: bool, urgent: bool
) -> Test:
    host, new = inquiry.case.host, inquiry.reading
    size = len(old.body) + len(new.body)
    suspects, reordered = await work(size, lambda: _look_for_noise(old, new, notes))
    keys = [_key(mask) for mask in suspects]
    real = host.notes.get("content", {})
    familiar = all(real.get(key, 0) >= _VOTES for key in keys)
    young = host.notes.get("calm", 0) < _CALM_HOST
    retest = bool(keys) and (urgent or inquiry.streak in _RETESTS)
    if not (young or came_back or reordered or retest or notes.unstable or not familiar):
        return Test(notes._replace(reordered=False), True)

    patience = 2 if came_back or reordered or (young and keys) else 1
    caution = 2 if keys and familiar else 1
    samples, needed = await _sample(inquiry, notes, old, patience, caution)
    if len(samples) == 1:
        return Test(notes, inquiry.marks.vetted)
    learnt = await work(size, lambda: _learn(notes, old, samples, needed))
    if learnt != notes:
        for mask in set(learnt.masks) - set(notes.masks):
            _vote(host, mask)
        return Test(learnt, True)
    if len({await digest_of(sample, notes) for sample in samples}) > 1:
        return Test(notes, inquiry.streak >= 1)  # restless, in no way that may be masked

    _remember_content(host, keys)
    marks = inquiry.marks
    quick = (inquiry.case.copy.visits + 1 - marks.changed_on) % 2**16 < _QUICK_RETURN
    if came_back and marks.returned and quick:  # A, B, A, B over several visits
        versions = (marks.digest.hex(), marks.previous.hex())
        return Test(notes._replace(versions=versions), True)
    if reordered and notes.reordered and inquiry.streak:
        order = find_shuffle([old.compared(notes.masks) or "", new.compared(notes.masks) or ""])
        return Test(notes._replace(order=order, reordered=False), True)
    return Test(notes._replace(reordered=reordered), True)


def _look_for_noise(old: Reading, new: Reading, notes: Notes) -> tuple[list[Mask], bool]:
    """The differences that could be masked, and whether there is only a new order."""
    before, after = old.compared(notes.masks), new.compared(notes.masks)
    if before is None or after is None:
        return [], False
    if find_shuffle([before, after]) != "kept":
        return [], True
    return find_masks([before, after], lambda _: True), False


async def _sample(
    inquiry: Inquiry, notes: Notes, old: Reading, patience: int, caution: int
) -> tuple[list[Reading], int]:
    """The reply and those that follow it, and how many differences among them make noise."""
    errands = inquiry.errands
    samples = [inquiry.reading]
    digests = [await digest_of(old, notes), await digest_of(inquiry.reading, notes)]
    needed = differences = 0
    while True:
        reply = await errands.fetch(None)
        if reply.fault or reply.status not in GOOD_STATUSES:
            return samples, max(needed, 2)
        samples.append(await read_reply(reply, inquiry.rules))
        digests.append(await digest_of(samples[-1], notes))
        differences += digests[-1] != digests[-2]
        fetches = len(samples) - 1
        needed = caution * _differences_needed(
            (errands.now() - inquiry.now) / fetches, errands.cycle
        )
        if differences:
            taking_turns = differences >= 2 and len(set(digests[1:])) == 2 == len(set(digests[-4:]))
            if taking_turns or fetches - differences >= 2 or fetches > needed:
                return samples, needed
        elif fetches >= patience:
            return samples, needed


def _differences_needed(gap: float, cycle: float) -> int:
    """So many that even a fast page is most unlikely to make them by real changes."""
    chance = min(max(_FASTEST_RATE * gap / cycle, 1e-9), 0.5)
    return max(2, min(5, math.ceil(math.log(1e-5) / math.log(chance))))


def _learn(notes: Notes, old: Reading, samples: list[Reading], needed: int) -> Notes:
    def is_noise(values: tuple[str, ...]) -> bool:
        return sum(a != b for a, b in pairwise(values)) >= needed and len(set(values)) > 2

    texts = [sample.text for sample in samples if sample.text is not None]
    if len(texts) == len(samples):
        if find_shuffle(texts) == "kept":
            notes = _with_masks(notes, find_masks(texts, is_noise), samples[0])
        order = find_shuffle([sample.compared(notes.masks) or "" for sample in samples])
        if order not in ("kept", notes.order):
            return notes._replace(order=order, versions=(), proven=True)

    was, *digests = (r.fingerprint(notes.masks, notes.order).hex() for r in (old, *samples))
    turns = [was, *digests]
    turns = [digest for digest, last in zip(turns, ["", *turns], strict=False) if digest != last]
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


def _key(mask: Mask) -> str:
    return f"{crc32(f'{mask.before}|{mask.after}'.encode()):08x}"


def _votes(host: HostMemory, least: int) -> list[Mask]:
    """The host's noise, less what has proved to be content about as often."""
    real = host.notes.get("content", {})
    known = ((Mask(*row[1:]), row[0]) for row in host.notes.get("noise", ()))
    return [mask for mask, votes in known if votes - real.get(_key(mask), 0) >= least]


def _vote(host: HostMemory, mask: Mask) -> None:
    if not any(char.isalpha() for char in mask.before + mask.after) and mask.shape == "number":
        return  # on another page, a bare number may be anything
    rows: list[list[Any]] = host.notes.setdefault("noise", [])
    row = next((row for row in rows if Mask(*row[1:]) == mask), None)
    if row is None:
        if len(rows) >= _REMEMBERED:
            rows.remove(min(rows, key=lambda row: row[0]))
        rows.append([1, *mask])
    else:
        row[0] += 1
    host.dirty = True


def _remember_content(host: HostMemory, keys: list[str]) -> None:
    real: dict[str, int] = host.notes.setdefault("content", {})
    for key in keys:
        if key not in real and len(real) >= _REMEMBERED:
            del real[min(real, key=real.__getitem__)]
        real[key] = min(real.get(key, 0) + 1, _VOTES)
    host.notes["calm"] = min(host.notes.get("calm", 0) + 1, _CALM_HOST)
    host.dirty = True
