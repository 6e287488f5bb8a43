"""Replies of 200 that may not be the page: soft 404s, bot challenges, maintenance notices.

The first page to turn has no others to be compared with. So a short text that has little in common
with the copy is held back until the host's other pages have had time to turn too.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from xxhash import xxh3_64_hexdigest

from scheduler.content.reading import CompareRules, Reading, read
from scheduler.detect.comparison import ReplyComparison, heading_of, size_of
from scheduler.detect.copy_state import SOFT_ERROR, Unconfirmed
from scheduler.detect.host_notes import MANY
from scheduler.detect.interface import Judgement
from scheduler.detect.page_states import PATIENT_TRIES, setback
from scheduler.records import Verdict
from scheduler.units import DAY

_SHORT_TEXT, _SHORT_BODY = 1000, 16_000
_WORDS = re.compile(r"\w+")
_IDS = re.compile(r"\S*\d\S*")
_CHALLENGE = re.compile(
    r"checking (?:if the site|your browser)|just a moment\.\.\.|are you a (?:robot|human)"
    r"|verify(?:ing)? (?:that )?you(?: a|')re (?:a )?(?:human|not a)|complete the captcha"
    r"|unusual traffic|enable javascript and cookies|pardon our interruption"
)
_ERROR = re.compile(
    r"not (?:be )?found|(?:n't|not) (?:find|exist)|no longer (?:exists|available)|access denied"
    r"|\b(?:error|http) (?:40[34]|50\d)\b|^404\b|unavailable|maintenance|too many requests"
    r"|something went wrong|captcha|nicht gefunden|introuvable|non trouvée|n[oã]o? encontrad"
    r"|non trovat|niet gevonden|nie znaleziono|не найдена|не найдено|不存在|未找到|見つかりません"
    r"|찾을 수 없",
    re.MULTILINE,
)
_EMPTY = "an empty page"
_EMPTY_HOLD = DAY  # at the least, since hardly any page is ever meant to be empty
_SHORTER, _REWRITTEN = "a much shorter text", "a wholly different text"
# How many cycles a lone page waits before it is believed.
_HOLD = {"a bot challenge": float("inf"), "an error page": 3.0, _EMPTY: 3.0, _SHORTER: 1.0}


class SoftError(NamedTuple):
    """A reply with a good status that looks like an error or a challenge, and not the page."""

    key: str  # the same for every page that shows this text
    looks_like: str


async def suspect(comparison: ReplyComparison) -> SoftError | None:
    """Whether a reply that differs from the copy looks like something other than the page."""
    reading, reply, held = comparison.reading, comparison.reply, comparison.held
    diverted = reply.url != held.page.url
    if size_of(reading) > (_SHORT_BODY if reading.text is None else _SHORT_TEXT) and not diverted:
        return None
    text = await _text(comparison, reading, reply.headers.get("Content-Type"))
    if text is None or (len(text) > _SHORT_TEXT and not diverted):
        return None
    text = text[:_SHORT_BODY].lower()
    short = text if len(text) <= _SHORT_TEXT else ""
    if held.host.soft_errors and held.host.is_common_error(key := _key(text, held.page.url)):
        return SoftError(key, "an error page")

    pages, fingerprint = held.host.pages, comparison.fingerprint
    phrase = _CHALLENGE.search(short) or _ERROR.search(short)
    if not phrase and _is_empty(reading, comparison.rules):
        stored = await comparison.stored()
        had_text = stored and not _is_empty(stored[1], comparison.rules)
        return SoftError(_key(text, held.page.url), _EMPTY) if had_text else None
    if phrase:
        looks_like = "a bot challenge" if phrase.re is _CHALLENGE else "an error page"
    elif pages > 1 and short == text and 3 * size_of(reading) <= fingerprint.size:
        looks_like = _SHORTER
    elif pages >= MANY and held.host.rewrites < MANY:
        if reading.text is not None and heading_of(reading) == fingerprint.heading:
            return None
        looks_like = _REWRITTEN
    else:
        return None
    stored = await comparison.stored()
    if stored is None:
        return None
    old = (await _text(comparison, stored[1], stored[0].content_type) or "")[:_SHORT_BODY].lower()
    old_words = set(_WORDS.findall(old))
    kept = len(old_words.intersection(_WORDS.findall(text))) / max(len(old_words), 1)
    if kept > (0.6 if phrase and phrase[0] not in old else 0.34):
        return None
    return SoftError(_key(text, held.page.url), looks_like)


def hold(
    comparison: ReplyComparison, suspected: SoftError, earlier: Unconfirmed | None
) -> Judgement | None:
    """Keep the copy while the reply is not believed; None once it is."""
    held, reply, now, cycle = comparison.held, comparison.reply, comparison.now, comparison.io.cycle
    host, (key, looks_like) = held.host, suspected
    since = earlier.since if earlier and earlier.kind == SOFT_ERROR else now
    unconfirmed = Unconfirmed(SOFT_ERROR, key, since)
    # Pages that were alike before are one page under several names.
    alike = looks_like in (_REWRITTEN, _SHORTER)
    host.note_soft_error(key, comparison.fingerprint.digest.hex() if alike else str(held.page.id))
    if host.is_common_error(key):
        detail = "several pages of the host answer with one and the same text"
        return setback(held, reply, now, Verdict.SUSPECT, detail, unconfirmed)

    others_fine = host.last_served > since or host.pages <= 1
    if looks_like == _REWRITTEN:
        # Pages that each get a text of their own are being edited.
        others = host.soft_errors.keys() - {key}
        others_fine = others_fine or (now > since and not all(map(host.is_common_error, others)))
        wait = 0.0 if others_fine else cycle
    else:
        wait = cycle * _HOLD[looks_like] * (1 if others_fine else 3)
        wait = max(wait, _EMPTY_HOLD) if looks_like == _EMPTY else wait
    if now - since < wait or (not others_fine and held.copy.failures < PATIENT_TRIES):
        retry_in = cycle / 2 if cycle <= wait < float("inf") and not alike else None
        detail = f"the reply looks like {looks_like}, not the page"
        return setback(held, reply, now, Verdict.SUSPECT, detail, unconfirmed, retry_in)
    if looks_like == _REWRITTEN:
        host.rewrites += 1
    host.forget_soft_error(key)
    return None


def _is_empty(reading: Reading, rules: CompareRules) -> bool:
    """Whether a body has no bytes, or is a page with nothing but a title."""
    narrowed = rules.exclude or rules.ignore or len(reading.unmatched) < len(rules.select)
    if reading.is_page and not narrowed:
        return not reading.text or (reading.titled and "\n" not in reading.text)
    return not reading.body.strip()


async def _text(
    comparison: ReplyComparison, reading: Reading, content_type: str | None
) -> str | None:
    """The text of a body, also where the rules compare its bytes."""
    body = reading.body
    if reading.text is not None or not body:
        return reading.text or ""
    return await comparison.work(len(body), lambda: read(body, content_type, CompareRules()).text)


def _key(text: str, url: str) -> str:
    """Error pages often quote the URL asked for, and an id of the request."""
    parts = urlsplit(url.lower())
    for quoted in (url.lower(), f"{parts.path}?{parts.query}", parts.path):
        if len(quoted) > 1:
            text = text.replace(quoted, "").replace(unquote(quoted), "")
    blind = _ERROR.search(text) or _CHALLENGE.search(text)
    text = _IDS.sub(lambda match: "" if blind or len(match[0]) >= 8 else match[0], text)
    return xxh3_64_hexdigest(text.encode())
