"""Replies of 200 that may not be the page: soft 404s, bot challenges, maintenance notices.

The first page to turn has no others to be compared with. So a short text that has little in common
with the copy is held back until the host's other pages have had time to turn too.
"""

import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from xxhash import xxh3_64_hexdigest

from scheduler.content.reading import Reading, Rules
from scheduler.detect.comparison import Inquiry, heading_of, read_body, size_of
from scheduler.detect.copy_state import Doubt
from scheduler.detect.finding import HostMemory

MANY = 3
# Time also passes while the crawl is stopped. Retries back off, so this many take cycles of it.
PATIENT_TRIES = 4
_SHORT_TEXT, _SHORT_BODY = 1000, 16_000
_REMEMBERED = 8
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
# How many cycles a lone page waits before it is believed.
_HOLD = {"a bot challenge": float("inf"), "an error page": 3.0, "a much shorter text": 1.0}
_REWRITTEN = "a wholly different text"


class Suspicion(NamedTuple):
    key: str  # the same for every page that shows this stand-in
    looks_like: str


class Hold(NamedTuple):
    detail: str
    doubt: Doubt
    retry_in: float | None


async def suspect(inquiry: Inquiry) -> Suspicion | None:
    """Whether a reply that differs from the copy looks like a stand-in for the page."""
    reading, reply, case = inquiry.reading, inquiry.reply, inquiry.case
    diverted = reply.url != case.page.url
    if size_of(reading) > (_SHORT_BODY if reading.text is None else _SHORT_TEXT) and not diverted:
        return None
    text = await _text(reading, reply.headers.get("Content-Type"))
    if text is None or (len(text) > _SHORT_TEXT and not diverted):
        return None
    text = text[:_SHORT_BODY].lower()
    short = text if len(text) <= _SHORT_TEXT else ""
    known = case.host.notes.get("stand_ins", {})
    if known and _is_shared(case.host, key := _key(text, case.page.url)):
        return Suspicion(key, "an error page")

    pages, marks = case.host.pages, inquiry.marks
    phrase = _CHALLENGE.search(short) or _ERROR.search(short)
    if phrase:
        looks_like = "a bot challenge" if phrase.re is _CHALLENGE else "an error page"
    elif pages > 1 and short == text and 3 * size_of(reading) <= marks.size:
        looks_like = "a much shorter text"
    elif pages >= MANY and case.host.notes.get("rewrites", 0) < MANY:
        if reading.text is not None and heading_of(reading) == marks.heading:
            return None
        looks_like = _REWRITTEN
    else:
        return None
    stored = await inquiry.stored() if case.copy.version else None
    if stored is None:
        return None
    old = (await _text(stored[1], stored[0].content_type) or "")[:_SHORT_BODY].lower()
    old_words = set(_WORDS.findall(old))
    kept = len(old_words.intersection(_WORDS.findall(text))) / max(len(old_words), 1)
    if kept > (0.6 if phrase and phrase[0] not in old else 0.34):
        return None
    return Suspicion(_key(text, case.page.url), looks_like)


def hold(
    inquiry: Inquiry, suspicion: Suspicion, doubt: Doubt | None, *, last_good: float
) -> Hold | None:
    """Why the reply is not believed yet; None once it is. `last_good` is the host's."""
    host, now, cycle = inquiry.case.host, inquiry.now, inquiry.errands.cycle
    since = doubt.since if doubt and doubt.kind == "stand-in" else now
    doubt = Doubt("stand-in", suspicion.key, since)
    # Pages that were alike before are one page under several names.
    alike = suspicion.looks_like in (_REWRITTEN, "a much shorter text")
    _note(host, suspicion.key, inquiry.marks.digest.hex() if alike else str(inquiry.case.page.id))
    if _is_shared(host, suspicion.key):
        return Hold("several pages of the host answer with one and the same text", doubt, None)

    others_fine = last_good > since or host.pages <= 1
    if suspicion.looks_like == _REWRITTEN:
        # Pages that each get a text of their own are being edited.
        others = host.notes["stand_ins"].keys() - {suspicion.key}
        others_fine = others_fine or (now > since and any(not _is_shared(host, k) for k in others))
        wait = 0.0 if others_fine else cycle
    else:
        wait = cycle * _HOLD[suspicion.looks_like] * (1 if others_fine else 3)
    if now - since < wait or (not others_fine and inquiry.case.copy.failures < PATIENT_TRIES):
        retry_in = cycle / 2 if cycle <= wait < float("inf") and not alike else None
        return Hold(f"the reply looks like {suspicion.looks_like}, not the page", doubt, retry_in)
    if suspicion.looks_like == _REWRITTEN:
        host.notes["rewrites"] = host.notes.get("rewrites", 0) + 1
    forget(host, suspicion.key)
    return None


def forget(host: HostMemory, key: str) -> None:
    """A page no longer shows this text. One that many showed stays known."""
    if not _is_shared(host, key) and host.notes.get("stand_ins", {}).pop(key, None):
        host.dirty = True


async def _text(reading: Reading, content_type: str | None) -> str | None:
    if reading.text is not None or not reading.body:
        return reading.text or ""
    return (await read_body(reading.body, content_type, Rules())).text


def _key(text: str, url: str) -> str:
    """Error pages often quote the URL asked for, and an id of the request."""
    parts = urlsplit(url.lower())
    for quoted in (url.lower(), f"{parts.path}?{parts.query}", parts.path):
        if len(quoted) > 1:
            text = text.replace(quoted, "").replace(unquote(quoted), "")
    blind = _ERROR.search(text) or _CHALLENGE.search(text)
    text = _IDS.sub(lambda match: "" if blind or len(match[0]) >= 8 else match[0], text)
    return xxh3_64_hexdigest(text.encode())


def _is_shared(host: HostMemory, key: str) -> bool:
    return len(host.notes.get("stand_ins", {}).get(key, ())) >= max(2, min(MANY, host.pages))


def _note(host: HostMemory, key: str, page: str) -> None:
    known: dict[str, list[str]] = host.notes.setdefault("stand_ins", {})
    if key not in known and len(known) >= _REMEMBERED:
        del known[min(known, key=lambda other: len(known[other]))]
    pages = known.setdefault(key, [])
    if page not in pages and len(pages) < MANY:
        pages.append(page)
        host.dirty = True
