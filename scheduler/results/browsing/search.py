"""From what a person types to the spellings that it may have in a stored URL."""

import re
import unicodedata
from contextlib import suppress
from urllib.parse import unquote

from scheduler.errors import InputError
from scheduler.urls import MAX_URL, as_in_urls, readable_host, try_normalise
from store.database import Database
from store.reads.matching import Spelling, UrlSearch
from store.reads.totals import international_hosts

_NEVER_ESCAPED = re.compile(r"[A-Za-z0-9._-]+")
_ALIKE = {" ": " +_-", "'": "'’", "’": "'’"}
_HOST_AND_REST = re.compile(r"(\w+://)?([^/]+)(/.*)?", re.DOTALL).fullmatch
_PASTED = re.compile(r"(?:https?://)?(?:www\.)?([^?#\s]*+)\S*", re.IGNORECASE).fullmatch


def url_search(db: Database, typed: str | None) -> UrlSearch | None:
    """Letter case, escapes and a pasted URL's fragment make no difference. None finds all."""
    text = _tidied(typed or "")
    if not text:
        return None
    texts = dict.fromkeys([text, _with_stored_host(text)])
    return UrlSearch(tuple(map(_spelling, texts)), hosts_named(db, text))


def loosened(typed: str) -> str | None:
    """A pasted URL without what often differs from the stored one, if it has any of that."""
    parts = _PASTED(typed.strip().strip("<>\"'"))
    core = parts and parts[1].rstrip("/")
    return core if core and core != typed.strip() else None


def hosts_named(db: Database, text: str) -> tuple[str, ...]:
    """The hosts that are stored as punycode, and whose names hold the text as people read them."""
    if text.isascii():
        return ()
    folded = text.casefold()
    return tuple(name for name in international_hosts(db) if folded in readable_host(name))


def _tidied(typed: str) -> str:
    text = typed.strip()
    if len(text) > 2 * MAX_URL:
        raise InputError("the search is longer than any URL; shorten it")
    if "/" in text.partition("#")[0]:
        text = text.partition("#")[0]
    with suppress(UnicodeDecodeError):
        text = unquote(text, errors="strict")
    return unicodedata.normalize("NFC", text)


def _with_stored_host(text: str) -> str:
    """As pasted, a host may have a default port, a login, or letters that are not ASCII."""
    if (parts := _HOST_AND_REST(text)) and (parts[1] or parts[3]):
        scheme, host, rest = parts.groups("")
        if url := try_normalise(scheme + host):
            return scheme + url.split("/")[2] + rest
    return text


def _spelling(text: str) -> Spelling:
    if _NEVER_ESCAPED.fullmatch(text):
        return Spelling(text, text, None)
    part = max(_NEVER_ESCAPED.findall(text), key=len, default="" if text.isascii() else "%")
    return Spelling(text, part, "(?i)" + "".join(map(_any_form, text)))


def _any_form(letter: str) -> str:
    if _NEVER_ESCAPED.fullmatch(letter):
        return re.escape(letter)
    alike = {letter.lower(), letter.upper(), *_ALIKE.get(letter, letter)}
    alike |= {unicodedata.normalize("NFD", each) for each in alike}
    forms = {"".join(f"%{byte:02X}" for byte in each.encode(errors="replace")) for each in alike}
    forms |= {re.escape(as_in_urls(each)) for each in alike}
    return f"(?:{'|'.join(sorted(forms))})"
