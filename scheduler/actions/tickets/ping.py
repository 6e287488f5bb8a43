"""A site announces that some of its pages have changed."""

import time
from collections.abc import Sequence

from scheduler.errors import InputError
from scheduler.results.stored import StoredCrawl
from scheduler.results.tickets import Pinged
from scheduler.urls import host_of, try_normalise
from store.tickets.pings import store_ping


class OtherHostError(InputError):
    """A ping lists a URL that is not on the host that it speaks for."""


def ping(crawl: StoredCrawl, host: str, urls: Sequence[str]) -> Pinged:
    """It is a signal, which the plan weighs like a sitemap's. No page is added."""
    named = try_normalise(host if "://" in host else f"https://{host}")
    if not named:
        raise InputError("host should be a host's name, like www.example.com")
    by_host: dict[str, set[str]] = {}
    for number, text in enumerate(urls, 1):
        if not (url := try_normalise(text)):
            raise InputError(f"URL {number} of urlList is not an http or https URL")
        own = host_of(url)
        if host_of(named) not in (own, own.rpartition(":")[0]):  # it need not name the port
            raise OtherHostError(f"URL {number} of urlList is not on {host_of(named)}")
        by_host.setdefault(own, set()).add(url)
    tracked = sum(
        store_ping(crawl.db, f"ping:{own}", listed, time.time()) for own, listed in by_host.items()
    )
    return {"tracked": tracked, "ignored": sum(map(len, by_host.values())) - tracked}
