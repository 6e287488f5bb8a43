"""A stored copy as text."""

from contextlib import suppress

from scheduler.content.decoding import decode, kind_of
from scheduler.content.pdf_text import AS_TEXT, is_pdf
from scheduler.content.reading import CompareRules
from scheduler.detect import describe
from scheduler.errors import InputError, UnreadableError
from scheduler.pdf.reader import read_pdf
from scheduler.results.pages import load_version, look_up
from scheduler.rules import RuleBook
from scheduler.settings import Settings
from store.database import Database
from store.reads.pages import PageRow, Surroundings
from store.rows import Version


def compared_text(db: Database, url: str, settings: Settings, *, version: int | None = None) -> str:
    page, surroundings = look_up(db, url)
    stored = load_version(db, page, version)
    return required(text_of(stored, page, surroundings, settings), page, stored)


def decoded_body(db: Database, url: str, *, version: int | None = None) -> str:
    """The whole body, markup and all, in the characters that its bytes stand for."""
    page, _ = look_up(db, url)
    stored = load_version(db, page, version)
    return required(_decoded(stored), page, stored)


def text_of(
    version: Version, page: PageRow, surroundings: Surroundings, settings: Settings
) -> str | None:
    """What is compared: the whole body under `compare = "bytes"`, and None for a binary."""
    rules = CompareRules.of(RuleBook(settings).for_page(page))
    version = as_compared(version, rules)
    text = describe.compared_text(version, rules, surroundings.notes)
    return _decoded(version) if text is None else text


def as_compared(version: Version, rules: CompareRules) -> Version:
    """The text of a PDF in its place, if it has any."""
    with suppress(UnreadableError):
        if (
            is_pdf(version.body)
            and rules.compare != "bytes"
            and (pdf := read_pdf(version.body)).text
        ):
            return version._replace(body=pdf.text.encode(), content_type=AS_TEXT)
    return version


def _decoded(version: Version) -> str | None:
    binary = kind_of(version.body, version.content_type) == "binary"
    return None if binary else decode(version.body, version.content_type)


def required(text: str | None, page: PageRow, version: Version) -> str:
    if text is None:
        raise InputError(
            f"{page.url} is not text ({version.content_type or 'no type'}); "
            "`recrawl show URL > FILE` saves its bytes"
        )
    return text
