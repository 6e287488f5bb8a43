"""Read a body into the text that is compared."""

import json
import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple

from xxhash import xxh3_64_digest, xxh3_64_intdigest

from scheduler.content.decoding import Kind, as_utf8, decode, kind_of
from scheduler.content.known_noise import mask_known_noise
from scheduler.content.markup import MainHtml, content_html, html_text
from scheduler.content.masks import Mask, Order, apply_masks, in_order
from scheduler.rules import PageRules
from scheduler.setting_types import Compare, Watched

# Raise it whenever some body would be read differently. Stored copies are then read again.
FINGERPRINT_VERSION = 2

_BETWEEN_TAGS = re.compile(r">\s*<")
_XML_DECLARATION = re.compile(r"\A<\?xml[^>]*>\s*")


class CompareRules(NamedTuple):
    """How the user wants a page compared."""

    compare: Compare = "main"
    select: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    watch: tuple[Watched, ...] = ()

    @classmethod
    def of(cls, rules: PageRules) -> "CompareRules":
        return cls(rules.compare, rules.select, rules.exclude, rules.ignore, rules.watch)

    def number(self) -> int:
        """Equal numbers mean comparable fingerprints. It fits a signed 64-bit column."""
        return _number_of(FINGERPRINT_VERSION, self)


@lru_cache(maxsize=4096)
def _number_of(version: int, rules: CompareRules) -> int:
    return xxh3_64_intdigest(json.dumps([version, *rules]).encode()) >> 1


class Reading(NamedTuple):
    """A body together with the text of it that is compared."""

    body: bytes
    text: str | None  # before learnt noise is masked; None where bytes are compared

    def compared(self, masks: tuple[Mask, ...] = ()) -> str | None:
        return apply_masks(self.text, masks) if self.text and masks else self.text

    def digest(self, masks: tuple[Mask, ...] = (), order: Order = "kept") -> bytes:
        text = self.compared(masks)
        if text is None:
            return xxh3_64_digest(self.body)
        return xxh3_64_digest(in_order(text, order).encode())


def read(
    body: bytes, content_type: str | None, rules: CompareRules, left_out: list[str] | None = None
) -> Reading:
    """Never fails, whatever the body. What is set aside is described in `left_out`."""
    kind = kind_of(body, content_type)
    if rules.compare == "bytes" or kind == "binary":
        return Reading(body, None)
    if kind in ("html", "xhtml"):
        text = html_text(
            as_utf8(body, content_type),
            main_only=rules.compare != "text",
            select=rules.select,
            exclude=rules.exclude,
            xhtml=kind == "xhtml",
            left_out=left_out,
        )
    else:
        text = _plain_text(decode(body, content_type), kind)
    text = unicodedata.normalize("NFC", text)
    if rules.ignore:
        for pattern in rules.ignore:
            text = re.sub(pattern, "", text, flags=re.MULTILINE)
        text = "\n".join(line.rstrip() for line in text.split("\n") if line.strip())
    return Reading(body, mask_known_noise(text, left_out))


def main_html(body: bytes, content_type: str | None, rules: CompareRules) -> MainHtml | None:
    """A page's main content as markup, with nothing masked; None if the body is not HTML."""
    kind = kind_of(body, content_type)
    if kind not in ("html", "xhtml"):
        return None
    source = as_utf8(body, content_type)
    return content_html(source, rules.select, rules.exclude, xhtml=kind == "xhtml")


def _plain_text(text: str, kind: Kind) -> str:
    if kind == "json" and (value := _by_value(text)) is not None:
        return value
    text = text.replace("\r\n", "\n").strip("\n")
    return _BETWEEN_TAGS.sub(">\n<", _XML_DECLARATION.sub("", text)) if kind == "xml" else text


def _by_value(text: str) -> str | None:
    """One spelling for each JSON value, a member to a line; None if it is not JSON."""
    try:
        # A hook in Python lets other threads run in the midst of a long document.
        value = json.loads(text, parse_float=_number, object_hook=lambda members: members)
        encoder = json.JSONEncoder(sort_keys=True, ensure_ascii=False, separators=(",\n", ": "))
        spelt = encoder.encode(value) if len(text) < 500_000 else "".join(encoder.iterencode(value))
    except (ValueError, RecursionError, ArithmeticError):
        return None
    return spelt.encode(errors="backslashreplace").decode()  # an escape may be half a character


def _number(literal: str) -> int | float | str:
    """1.0 and 1e0 are 1. A number that a float would round keeps its digits."""
    number = float(literal)
    if (len(literal) > 15 or "e" in literal.lower()) and Decimal(repr(number)) != Decimal(literal):
        return literal
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
