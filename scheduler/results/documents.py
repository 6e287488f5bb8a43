"""A stored copy as a document for people and indexes: its title, and its content unmasked."""

from collections.abc import Collection

from scheduler.content.decoding import decode, kind_of
from scheduler.content.pdf_text import is_pdf
from scheduler.content.reading import CompareRules, main_html
from scheduler.content.titles import read_head
from scheduler.errors import InputError
from scheduler.pdf.reader import read_pdf
from scheduler.results.pages import load_version, look_up
from scheduler.results.text import required
from scheduler.rules import RuleBook
from scheduler.settings import Settings
from store.database import Database
from store.reads.history import kept_versions
from store.rows import Version

_MARKDOWN_NAMES = (".md", ".markdown", "/llms.txt", "/llms-full.txt")


def page_title(db: Database, url: str, version: int | None = None) -> str:
    """Empty where the page has no title, or no such version."""
    try:
        return title_of(load_version(db, look_up(db, url)[0], version))
    except InputError:
        return ""


def latest_versions(db: Database, urls: Collection[str]) -> dict[str, int]:
    """Of those of the pages that have a copy."""
    return dict(sorted(kept_versions(db, urls)))


def title_of(version: Version) -> str:
    if is_pdf(version.body):
        return read_pdf(version.body).title
    is_html = kind_of(version.body, version.content_type) in ("html", "xhtml")
    return read_head(version.body, version.content_type).title if is_html else ""


def page_markdown(db: Database, url: str, settings: Settings, version: int | None = None) -> str:
    page, _ = look_up(db, url)
    stored = load_version(db, page, version)
    rules = CompareRules.of(RuleBook(settings).for_page(page))
    return required(content_of(stored, page.url, rules), page, stored)


def content_of(
    version: Version, url: str, rules: CompareRules, *, plain: bool = False
) -> str | None:
    """The main content as Markdown or as plain text; None for a body that holds no text."""
    from scheduler.content import markdown  # a crawl that only needs titles does not load it

    body, content_type = version.body, version.content_type
    if is_pdf(body):
        text = read_pdf(body).text
        return (text if plain else markdown.from_text(text)) or None
    kind = kind_of(body, content_type)
    if kind == "binary":
        return None
    if kind == "text" and _is_markdown(url, content_type):
        body, content_type = markdown.to_html(decode(body, content_type)), "text/html;charset=utf-8"
    if main := main_html(body, content_type, rules):
        url = version.url or url  # relative links start from where a redirect led
        base = markdown.absolute(read_head(body, content_type).base, url) or url
        return markdown.from_html(main.html, base, "plain" if plain else "markdown")
    text = decode(body, content_type).replace("\r\n", "\n").strip("\n")
    return text if plain else markdown.as_code(text, kind)


def _is_markdown(url: str, content_type: str | None) -> bool:
    return "markdown" in (content_type or "") or url.partition("?")[0].endswith(_MARKDOWN_NAMES)
