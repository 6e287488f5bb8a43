"""Checks that need more than the settings' own types. They come before the database is touched."""

from scheduler.live.webhook import check_webhook
from scheduler.settings import Settings
from scheduler.web.content.markup import check_selectors
from scheduler.web.fetch import Fetcher


def check_settings(settings: Settings) -> None:
    Fetcher(settings)  # checks the hosts' headers and the proxy variables
    check_selectors(settings)
    check_webhook(settings)
