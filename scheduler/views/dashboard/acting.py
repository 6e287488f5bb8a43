"""Running actions from the server, for its forms and its API alike."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from scheduler.actions.add import Added, add
from scheduler.inputs.named_pages import NamedPages
from scheduler.results.selection import Selection
from scheduler.results.stored import StoredCrawl
from scheduler.results.types import Checked
from scheduler.views.dashboard.site import Site

P = ParamSpec("P")
T = TypeVar("T")


class CheckedInTime(NamedTuple):
    """The verdicts that came within the wait, and how many pages were left unvisited."""

    pages: list[Checked]
    unvisited: int


async def act(
    site: Site, action: Callable[Concatenate[StoredCrawl, P], T], *args: P.args, **named: P.kwargs
) -> T:
    """Run an action on the site's crawl in a thread. The next view shows what it did."""
    try:
        return await asyncio.to_thread(action, site.crawl, *args, **named)
    finally:
        site.forget()


async def add_named(site: Site, named: NamedPages) -> Added:
    """A login in a URL could not reach the run, which is another process, so it is dropped."""
    added = await act(site, add, replace(named, credentials={}))
    dropped = (
        f"the login for {host} was not stored; give a username and password under "
        f'[hosts."{host}"] in recrawl.toml'
        for host in named.credentials
    )
    return replace(added, problems=(*added.problems, *dropped))


async def check_now(site: Site, selection: Selection, wait: float) -> CheckedInTime:
    """Visit pages for at most `wait` seconds. If no run is going, this process makes the visits."""
    # It brings the whole crawler, which takes a second to load and which most servers never need.
    await asyncio.to_thread(import_module, "scheduler.actions.check")
    from scheduler.actions.check import check

    stop, selected, deadline = asyncio.Event(), 0, time.monotonic() + wait

    def watch(_: int, total: int) -> None:
        nonlocal selected
        selected = total
        if time.monotonic() > deadline:
            stop.set()

    try:
        pages = await check(site.crawl, selection, stop=stop, on_progress=watch)
    finally:
        site.forget()
    return CheckedInTime(pages, selected - len(pages))
