"""The text of JSON, XML and plain documents, without the stamp of when they were made."""

import json
import re
from decimal import Decimal
from typing import Any

from scheduler.content.decoding import Kind
from scheduler.content.vocabulary import STAMP

_MADE = "‹clock›"  # as the labelled clocks of any text are masked
_BETWEEN_TAGS = re.compile(r">\s*<")
_XML_DECLARATION = re.compile(r"\A<\?xml[^>]*>\s*")
# These name the time of the document itself only outside its items.
_MADE_NAME = re.compile(
    r"(?:\w+:)?[_@]?(?:(?:last|date|time|server|current|feed|document)[_-]?)*"
    r"(?:generat(?:ed|ion)|buil[dt]|render(?:ed)?|export(?:ed)?|produced|fetched|retrieved|cached"
    r"|served|refreshed|updated?|modified|pub(?=date)|as[_-]?of|timestamp|ts|now)"
    r"(?:[_-]?(?:at|on|date|time|timestamp|stamp|utc|ms|iso|unix))*",
    re.I,
)
_MOMENT = re.compile(rf"(?=.*\d{{4}})(?:{STAMP})(?: ?[A-Z]{{1,4}})?|\d{{10}}(?:\d{{3}}|\.\d+)?")
_ABOUT_THE_DOCUMENT = re.compile(r"_?(?:meta(?:data)?|info|header|status|feed|channel)", re.I)
_XML_ITEM = re.compile(r"<(?:\w+:)?(?:item|entry|url|sitemap|record|row)[\s>]")
_XML_VALUE = re.compile(r"""<([\w:-]+)>\s*([^<>]{10,60}?)\s*</|\s([\w:-]+)=["']([^"'<>]{10,60})""")
_XML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)\n?", re.S)
_XML_HEAD = 4000
_BUILD_DATE = re.compile(r"(?<=<lastBuildDate>)[^<]*")
_CALENDAR_STAMP = re.compile(r"(?<=\nDTSTAMP)[:;].*")  # RFC 5545 §3.8.7.2


def document_text(text: str, kind: Kind) -> str:
    if kind == "json" and (value := _by_value(text)) is not None:
        return value
    text = text.replace("\r\n", "\n").strip("\n")
    if kind == "xml":
        return _without_xml_stamps(_BETWEEN_TAGS.sub(">\n<", _XML_DECLARATION.sub("", text)))
    return _CALENDAR_STAMP.sub(f":{_MADE}", text) if text.startswith("BEGIN:VCALENDAR") else text


def _is_made_stamp(name: str, value: object) -> bool:
    if not isinstance(value, str | int | float) or len(name) > 40:
        return False
    return bool(_MADE_NAME.fullmatch(name) and _MOMENT.fullmatch(str(value)[:70]))


def _without_xml_stamps(text: str) -> str:
    item = _XML_ITEM.search(text, 0, _XML_HEAD)
    head = text[: item.start() if item else _XML_HEAD]

    def masked(match: re.Match[str]) -> str:
        name, value = match[1] or match[3], match[2] or match[4]
        alone = head.count(name) <= 2  # else each of some items has one
        return match[0].replace(value, _MADE) if alone and _is_made_stamp(name, value) else match[0]

    text = _XML_VALUE.sub(masked, head) + text[len(head) :]
    if "<![CDATA[" not in text:
        text = _XML_COMMENT.sub("", text)
    else:  # only before and after the root is a comment surely one
        start, end = text.index("<![CDATA["), max(text.rfind("]]>"), text.index("<![CDATA["))
        text = (
            _XML_COMMENT.sub("", text[:start]) + text[start:end] + _XML_COMMENT.sub("", text[end:])
        )
    return _BUILD_DATE.sub(_MADE, text).rstrip("\n")


def _mask_json_stamps(value: Any) -> None:
    for name, member in value.items() if isinstance(value, dict) else ():
        if _is_made_stamp(name, member):
            value[name] = _MADE
        elif _ABOUT_THE_DOCUMENT.fullmatch(name):
            _mask_json_stamps(member)


def _by_value(text: str) -> str | None:
    """One spelling for each JSON value, a member to a line; None if it is not JSON."""
    try:
        # A hook in Python lets other threads run in the midst of a long document.
        value = json.loads(text, parse_float=_number, object_hook=lambda members: members)
        _mask_json_stamps(value)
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
