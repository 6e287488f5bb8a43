"""`recrawl serve`."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Annotated

import typer

from scheduler.cli.options import AllowHost, Config, Db, stored_crawl
from scheduler.cli.output import say

commands = typer.Typer()


@commands.command()
def serve(
    address: Annotated[
        str, typer.Argument(metavar="[HOST:PORT]", help="Where to listen. Port 0 is any free one.")
    ] = "127.0.0.1:8080",
    allow_host: AllowHost = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Show the dashboard of a crawl that is running or has ended."""
    from scheduler.views.dashboard import listening, server

    place = listening.parse_address(address)
    names = listening.allowed_names(place, _further_names(allow_host))
    with stored_crawl(db, config) as crawl:
        crawl.settings()  # so that a fault is told here, and not in the browser
    with listening.listen(place) as listener:
        say(f"The dashboard is at {listening.url_of(listener)}")
        server.serve(crawl.target, listener, names, config)


def serving(
    target: str,
    address: str,
    allow_hosts: Sequence[str] | None = None,
    config: str | None = None,
) -> AbstractContextManager[str]:
    """The dashboard in a child process that ends with this one. Entering gives its URL."""
    from scheduler.views.dashboard.child import in_child

    return in_child(target, address, _further_names(allow_hosts), config)


def _further_names(given: Sequence[str] | None) -> Sequence[str]:
    return given or [os.environ.get("RECRAWL_ALLOW_HOST", "")]
