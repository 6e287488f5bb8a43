"""Read a body into the text that is compared."""

import re
import unicodedata
from functools import cached_property
from typing import NamedTuple

from xxhash import xxh3_64_digest

from scheduler.content.compare_rules import CompareRules
from scheduler.content.decoding import Kind, as_utf8, decode, kind_of
from scheduler.content.documents import document_text
from scheduler.content.markup import (
    MainHtml,
    PageText,
    content_html,
    html_outline,
    html_text,
    without_empty_raw_tags,
)
from scheduler.content.noise.known_noise import mask_known_noise
from scheduler.content.noise.masks import Mask, apply_masks
from scheduler.content.noise.ordering import Arrangement, Order, arrange, arrange_json
from scheduler.content.noise.outline import Outline, outline_of_lines, outline_of_xml

__all__ = ["CompareRules", "Reading", "main_html", "read"]

MARKUP = ("html", "xhtml")


class _Structure:
    """How a reading's lines nest, which is worked out only for the few pages that need it."""

    def __init__(self, kind: Kind, source: bytes, text: str, rules: CompareRules) -> None:
        self.kind, self.rules, self._source, self._text = kind, rules, source, text

    @cached_property
    def outline(self) -> Outline:
        if self.kind not in MARKUP:
            return (outline_of_xml if self.kind == "xml" else outline_of_lines)(self._text)
        outline = html_outline(self._source, self.rules)
        text = _without_ignored(outline.text, self.rules, keep_lines=True)
        links = frozenset(mask_known_noise("\n".join(outline.links)).split("\n"))
        return Outline(mask_known_noise(text), outline.steps, links)


class Reading(NamedTuple):
    """A body together with the text of it that is compared."""

    body: bytes
    text: str | None  # before learnt noise is masked; None where bytes are compared
    titled: bool = False  # the first line is the page's title
    unmatched: tuple[str, ...] = ()  # the selectors of `select` that found nothing
    structure: _Structure | None = None

    @property
    def is_page(self) -> bool:
        """Whether the text is that of HTML."""
        return self.structure is not None and self.structure.kind in MARKUP

    @property
    def links(self) -> frozenset[str]:
        """The lines that begin with a link."""
        return self.structure.outline.links if self.structure else frozenset()

    def compared(self, masks: tuple[Mask, ...] = ()) -> str | None:
        return apply_masks(self.text, masks) if self.text and masks else self.text

    def digest(self, masks: tuple[Mask, ...] = (), order: Order = "kept") -> bytes:
        if order == "kept" and self.structure and self.structure.rules.compare == "unordered":
            order = "lines"
        if order != "kept":
            return self.arranged(masks, order).digest
        text = self.compared(masks)
        return xxh3_64_digest(self.body if text is None else text.encode())

    def arranged(self, masks: tuple[Mask, ...], order: Order) -> Arrangement:
        if self.structure is None:
            return Arrangement(self.digest(masks), {})
        if self.structure.kind == "json":
            return arrange_json(self.compared(masks) or "", order)
        outline = self.structure.outline
        text = apply_masks(outline.text, masks, keep_lines=True)
        return arrange(outline._replace(text=text), order)


def read(
    body: bytes, content_type: str | None, rules: CompareRules, left_out: list[str] | None = None
) -> Reading:
    """Never fails, whatever the body. What is set aside is described in `left_out`."""
    kind = kind_of(body, content_type)
    if rules.compare == "bytes" or kind == "binary":
        return Reading(body, None)
    if kind in MARKUP:
        source = source_of(body, content_type, kind)
        page = html_text(source, rules, left_out)
    else:
        source, page = b"", PageText(document_text(decode(body, content_type), kind))
    return page_reading(body, kind, source, page, compared_lines(page.text, rules, left_out), rules)


def compared_lines(lines: str, rules: CompareRules, left_out: list[str] | None = None) -> str:
    return mask_known_noise(_without_ignored(lines, rules, keep_lines=False), left_out)


def page_reading(
    body: bytes, kind: Kind, source: bytes, page: PageText, text: str, rules: CompareRules
) -> Reading:
    """`text` is the `compared_lines` of the page."""
    titled = page.titled and (not rules.ignore or _keeps_title(page.text, rules))
    return Reading(body, text, titled, page.unmatched, _Structure(kind, source, text, rules))


def is_html(body: bytes, content_type: str | None) -> bool:
    return kind_of(body, content_type) in MARKUP


def main_html(body: bytes, content_type: str | None, rules: CompareRules) -> MainHtml | None:
    """A page's main content as markup, with nothing masked; None if the body is not HTML."""
    kind = kind_of(body, content_type)
    return content_html(source_of(body, content_type, kind), rules) if kind in MARKUP else None


def source_of(body: bytes, content_type: str | None, kind: Kind) -> bytes:
    source = as_utf8(body, content_type)
    return without_empty_raw_tags(source) if kind == "xhtml" else source


def _keeps_title(text: str, rules: CompareRules) -> bool:
    return not _without_ignored(text, rules, keep_lines=True).startswith("\n")


def _without_ignored(text: str, rules: CompareRules, *, keep_lines: bool) -> str:
    text = unicodedata.normalize("NFC", text)
    if not rules.ignore:
        return text
    for pattern in rules.ignore:
        # A space in a pattern also matches the tab between two cells.
        for seen in (str, lambda text: text.replace("\t", " ")) if "\t" in text else (str,):
            parts, at = [], 0
            for match in re.finditer(pattern, seen(text), re.MULTILINE):
                parts += [text[at : match.start()], "\n" * keep_lines * match[0].count("\n")]
                at = match.end()
            text = "".join([*parts, text[at:]])
    return "\n".join(line.rstrip() for line in text.split("\n") if keep_lines or line.strip())
