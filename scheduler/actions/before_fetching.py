"""What a run and an A/B test both do with their settings before the first request."""

import logging
import re

from pydantic import SecretStr

from scheduler.content.markup import check_selectors
from scheduler.fetch.http import HttpTransport
from scheduler.notify.webhook import check_webhook
from scheduler.settings import Settings
from store.database import Database
from store.reads.totals import host_names

log = logging.getLogger("recrawl")

_WWW_OR_PORT = re.compile(r"^www\.|:\d+$")


def check_settings(settings: Settings) -> None:
    """What the settings' own types cannot check. Call this before the database is touched."""
    HttpTransport(settings)  # checks the hosts' headers and the proxy variables
    check_selectors(settings)
    check_webhook(settings)


def warn_of_missed_hosts(db: Database, settings: Settings) -> None:
    """A table that misses its host by a `www.` or a port would silently do nothing."""
    known = host_names(db) if settings.hosts else set()
    bare = {_WWW_OR_PORT.sub("", name): name for name in sorted(known - settings.hosts.keys())}
    for name in sorted(settings.hosts.keys() - known):
        if near := bare.get(_WWW_OR_PORT.sub("", name)):
            log.warning('[hosts."%s"] does not apply to %s, which needs its own table', name, near)


def with_logins(settings: Settings, logins: dict[str, tuple[str, str]]) -> Settings:
    """Settings in which each host logs in as its URLs said."""
    hosts = {
        name: settings.for_host(name).model_copy(
            update={"username": user, "password": SecretStr(password)}
        )
        for name, (user, password) in logins.items()
    }
    return settings.model_copy(update={"hosts": settings.hosts | hosts}) if hosts else settings
