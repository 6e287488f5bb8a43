"""The words and tables of a crawl's overview, which the report and the dashboard share."""

from scheduler.results.changes import latest_changes
from scheduler.results.experiment import experiment_ids
from scheduler.results.hosts import list_hosts
from scheduler.results.status import has_pages_or_sources
from scheduler.results.stored import Database
from scheduler.results.types import Status
from scheduler.views import summary
from scheduler.views.rendering import Answer

_HOSTS_SHOWN = 8
_CHANGES_SHOWN = 8


def overview_context(db: Database, status: Status, since: float | None) -> dict[str, object]:
    return {
        "status": status,
        "answer": summary.answer(status, since) if status["pages"] else _no_pages(db),
        "tiles": summary.tiles(status),
        "notices": summary.notices(status),
        "facts": summary.facts(status),
        "state_meanings": summary.STATE_MEANINGS,
        "hosts": list_hosts(db, limit=_HOSTS_SHOWN),
        "changes": latest_changes(db, _CHANGES_SHOWN),
    }


def _no_pages(db: Database) -> Answer:
    if has_pages_or_sources(db):
        detail = "It has sources, and `recrawl run` adds the pages that they name."
    elif experiment_ids(db):
        detail = "Only A/B tests have run here; `recrawl report` and the dashboard show those too."
    else:
        detail = "Add some, and recrawl keeps them fresh."
    return Answer("This crawl has no pages yet.", detail)
