"""`recrawl serve`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from scheduler.cli.options import AllowHost, Config, Db, stored_crawl
from scheduler.cli.output import say

if TYPE_CHECKING:
    from scheduler.results.stored import StoredCrawl

commands = typer.Typer()

_SHORT_TOKEN = 16


@commands.command()
def serve(
    address: Annotated[
        str, typer.Argument(metavar="[HOST:PORT]", help="Where to listen. Port 0 is any free one.")
    ] = "127.0.0.1:8080",
    allow_host: AllowHost = None,
    db: Db = None,
    config: Config = None,
) -> None:
    """Show the dashboard of a crawl that is running or has ended.

    It only reads, unless RECRAWL_TOKEN is set. Then it asks for that token, and can also add,
    check, pause and remove pages.
    """
    from scheduler.views.dashboard import listening, server

    place = listening.parse_address(address)
    names = listening.allowed_names(place, _further_names(allow_host))
    token = listening.given_token()
    with listening.listen(place) as listener:
        with stored_crawl(db, config) as crawl:
            crawl.settings_over({})  # so that a fault is told here, and not in the browser
            crawl.open(create=token is not None)
            crawl.settings()
        say(f"The dashboard is at {listening.url_of(listener)}")
        _judge_token(say)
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


@contextmanager
def serving_beside(
    crawl: "StoredCrawl", address: str, allow_hosts: Sequence[str] | None
) -> Iterator[None]:
    """What `--serve` does in a command that fetches."""
    import logging

    log = logging.getLogger("recrawl")
    with serving(crawl.target, address, allow_hosts, crawl.config) as url:
        log.info("the dashboard is at %s", url)
        _judge_token(log.warning)
        yield


def _judge_token(warn: Callable[[str], None]) -> None:
    from scheduler.views.dashboard.listening import TOKEN_VARIABLE, given_token

    if (token := given_token()) and len(token) < _SHORT_TOKEN:
        warn(f"{TOKEN_VARIABLE} is short enough to guess; `openssl rand -hex 16` makes a good one")


def _further_names(given: Sequence[str] | None) -> Sequence[str]:
    return given or [os.environ.get("RECRAWL_ALLOW_HOST", "")]
