"""Which sections of its page an event of the change feed adds and removes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from scheduler.content.reading import CompareRules
from scheduler.content.sections import Section, split_sections
from scheduler.errors import UnreadableError
from scheduler.results.documents import content_of
from scheduler.results.pages import look_up
from scheduler.results.stored import StoredCrawl
from scheduler.results.types import Change, SectionChanges
from scheduler.rules import RuleBook
from store.bodies import read_version
from store.database import Database
from store.rows import CRAWL_ARM


def section_finder(crawl: StoredCrawl) -> Callable[[Change], Change]:
    """A function that gives a change its `sections`, under the crawl's rules as they are now."""
    return partial(_with_sections, crawl.db, RuleBook(crawl.settings()))


def _with_sections(db: Database, book: RuleBook, change: Change) -> Change:
    """A version that is no longer kept counts as empty, so the next one that is brings all."""
    page, _ = look_up(db, change.url)
    rules = CompareRules.of(book.for_page(page))

    def sections_of(number: int) -> list[Section]:
        version = read_version(db, CRAWL_ARM, page.id, number)
        try:
            markdown = version and content_of(version, page.url, rules)
        except UnreadableError:
            return []
        return split_sections(page.url, markdown or "")

    number = change.version or 0
    if change.kind in ("gone", "moved"):
        before, after = sections_of(number), []
    else:
        before = sections_of(number - 1) if change.kind == "changed" else []
        after = sections_of(number)
    return replace(change, sections=compare_sections(before, after))


def compare_sections(before: list[Section], after: list[Section]) -> SectionChanges:
    old, new = {section.id for section in before}, {section.id for section in after}
    return SectionChanges(
        added=tuple(section for section in after if section.id not in old),
        removed=tuple(section.id for section in before if section.id not in new),
        kept=tuple(section.id for section in after if section.id in old),
    )
