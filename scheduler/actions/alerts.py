"""Trying the alerts, before any change depends on them."""

import asyncio
from typing import TypedDict

from scheduler.errors import InputError
from scheduler.notify.alerts import alert_targets
from scheduler.notify.wording import AlertEntry, Notice
from scheduler.settings import Settings

_SAMPLE = AlertEntry(
    "changed",
    "https://example.com/sample",
    "A test from recrawl",
    [" This is what an alert looks like.", "-The old text.", "+The new text."],
)


class AlertTrial(TypedDict):
    """Whether one alert's sample was delivered, as `recrawl alert test --json` prints it."""

    alert: int  # its place among the `[[alerts]]`, from 1
    name: str
    sent: bool
    error: str | None


async def send_samples(settings: Settings) -> list[AlertTrial]:
    if not (targets := alert_targets(settings)):
        raise InputError(
            'there are no alerts; add [[alerts]] to recrawl.toml, like to = "ntfy://my-topic"'
        )
    refusals = await asyncio.gather(*(target.send(Notice([_SAMPLE], 1)) for target in targets))
    return [
        AlertTrial(alert=n, name=target.name, sent=not no, error=no.cause if no else None)
        for n, (target, no) in enumerate(zip(targets, refusals, strict=True), 1)
    ]


async def check_alerts(settings: Settings) -> None:
    """Refuse a URL that can never work, before a run changes anything. Nothing is sent."""
    targets = alert_targets(settings)
    refusals = await asyncio.gather(*(target.check() for target in targets))
    for target, refusal in zip(targets, refusals, strict=True):
        if refusal and refusal.lasting:
            raise InputError(
                f"{target.name}: {refusal.cause}; https://appriseit.com lists the forms"
            )
