"""The words and tables of a crawl's overview, which the report and the dashboard share."""

from scheduler.results.browsing.feed import FeedRow, read_feed
from scheduler.results.experiment import experiment_ids
from scheduler.results.hosts import list_hosts
from scheduler.results.notices.troubles import commonest_details
from scheduler.results.status import has_pages_or_sources
from scheduler.results.stored import Database
from scheduler.results.types import Status
from scheduler.views import summary
from scheduler.views.rendering import Answer

_HOSTS_SHOWN = 8
_CHANGES_SHOWN = 8
_CAUSES_SHOWN = 3


def overview_context(db: Database, status: Status, since: float | None) -> dict[str, object]:
    return {
        "status": status,
        "answer": summary.answer(status, since) if status["pages"] else _no_pages(db),
        "tiles": summary.tiles(status),
        "notices": summary.notices(status, commonest_details(db, "failing", _CAUSES_SHOWN)),
        "facts": summary.facts(status),
        "state_meanings": summary.STATE_MEANINGS,
        "hosts": list_hosts(db, limit=_HOSTS_SHOWN),
    }


def recent_changes(db: Database) -> list[FeedRow]:
    return read_feed(db, _CHANGES_SHOWN)


def _no_pages(db: Database) -> Answer:
    if has_pages_or_sources(db):
        detail = "It has sources, and a run adds the pages that they name."
    elif experiment_ids(db):
        detail = "Only A/B tests have run here; `recrawl report` and the dashboard show those too."
    else:
        detail = "Add some, and recrawl keeps them fresh."
    return Answer("This crawl has no pages yet.", detail)
