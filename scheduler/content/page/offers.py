"""The prices and availability that a page states for machines, in schema.org's terms."""

import json
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from selectolax.lexbor import LexborNode

from scheduler.content.page.breaks import MarkedSource
from scheduler.content.page.grounds import value_of

_TERMS = ("price", "lowPrice", "highPrice", "minPrice", "maxPrice", "availability")
_OF_OTHER_THINGS = frozenset({"isRelatedTo", "isSimilarTo", "isAccessoryOrSparePartFor"})
_MICRODATA = ",".join(f":is(meta,link)[itemprop={term}]" for term in _TERMS)


def stated_offers(document: LexborNode, page: MarkedSource) -> list[str]:
    """A line for each offer in the page's JSON-LD, in no order of the page's."""
    if b"ld+json" not in page.source:
        return []
    lines: set[str] = set()
    for script in document.css('script[type^="application/ld+json" i]'):
        text = script.text_lexbor().strip().removeprefix("<!--").removesuffix("-->")
        try:
            lines.update(_offers_in(json.loads(text, strict=False, parse_float=str), ""))
        except (ValueError, RecursionError):
            continue  # no browser or search engine reads it either
    return sorted(lines)


def spell_microdata(root: LexborNode, page: MarkedSource) -> None:
    """Put beside each invisible microdata tag of an offer what it says."""
    for tag in root.css(_MICRODATA) if page.may_set("itemprop") else ():
        value = value_of(tag, "content") or value_of(tag, "href")
        tag.insert_after(f" ({tag.attrs.get('itemprop')}: {_spelt(value)}) ")


def _offers_in(value: Any, name: str) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _offers_in(item, name)
    elif isinstance(value, dict):
        own = value.get("name") or value.get("sku")
        name = " ".join(f"{name} {own}".split())[-200:] if isinstance(own, str | int) else name
        facts = [f"{term} {_spelt(value[term])}" for term in _TERMS if value.get(term) is not None]
        if facts:
            currency = value.get("priceCurrency")
            yield f"{name or 'Offer'}: {', '.join(facts)}{f' ({currency})' if currency else ''}"
        for key, member in value.items():
            if key not in _OF_OTHER_THINGS:
                yield from _offers_in(member, name)


def _spelt(value: Any) -> str:
    """39, 39.0 and "39.00" are one price, and InStock is InStock under any prefix."""
    text = str(value.get("@id", value) if isinstance(value, dict) else value).strip()[:100]
    if text.replace(".", "", 1).isdecimal():
        return f"{Decimal(text):f}".rstrip("0").rstrip(".") if "." in text else text
    return text.rpartition("schema.org/")[2]
