"""The routes that read: the JSON of `status`, `pages`, `changes`, `explain` and `diff`."""

from pydantic import ConfigDict, Field

from scheduler.results.types import Status
from scheduler.units import parse_duration
from scheduler.views.dashboard.api.endpoint import Asked, Endpoint
from scheduler.views.dashboard.site import Site


class StatusQuery(Asked):
    """The span that a status covers."""

    model_config = ConfigDict(extra="ignore")  # as it has since the first release

    since: str | None = Field(None, description="Only this much of the past.", examples=["7d"])


def status(site: Site, asked: StatusQuery) -> Status:
    """How the crawl is doing, as `recrawl status --json` prints it."""
    return site.status(parse_duration(asked.since) if asked.since else None)


ENDPOINTS = (Endpoint("GET", "/api/status", status),)
