"""Takes up an edited recrawl.toml, and the rules that are stored, while a run goes on."""

import asyncio
import contextlib
import logging
from typing import Protocol

from scheduler.errors import InputError
from scheduler.live.schedule.budget import RunBudget
from scheduler.live.threads import in_background
from scheduler.rules import RuleBook
from scheduler.setting_table import SETTINGS
from scheduler.setting_types import HostSettings, PageSettings
from scheduler.settings import Settings
from store.errors import TransientStoreError

log = logging.getLogger("recrawl")

_LOOK_EVERY = 0.5
_BROKEN = "settings-broken"
_HOW_TO_ASK = HostSettings.model_fields.keys() - PageSettings.model_fields.keys()


class SettingsSource(Protocol):
    """Where a run's settings came from, so that they can be read again."""

    @property
    def first(self) -> Settings:
        """As they were read for the start of the run."""

    async def mark(self) -> object:
        """Cheap to get, and different after any edit."""

    def read(self) -> Settings:
        """InputError if they are broken."""


class SettingsEdits:
    """Gives a run the edited rules and budget, and says which other edits need a restart."""

    def __init__(self, source: SettingsSource, budget: RunBudget, rules: RuleBook) -> None:
        self._source, self._budget, self._rules = source, budget, rules

    async def follow(self) -> None:
        """Until cancelled. A file is read once it has rested, since editors save in steps."""
        settings = self._source.first
        seen = taken = None  # so an edit that was made while the run started is not missed
        while True:
            with contextlib.suppress(TransientStoreError):
                mark = await self._source.mark()
                if mark == seen != taken:
                    settings, taken = await self._reread(settings), mark
                seen = mark
            await asyncio.sleep(_LOOK_EVERY)

    async def _reread(self, old: Settings) -> Settings:
        try:
            new = await in_background(self._source.read)
        except InputError as error:
            self._budget.warn(_BROKEN, None)  # so that the log tells of each failed attempt
            self._budget.warn(
                _BROKEN, f"An edit is not taken up, and the old rules stand: {error}."
            )
            return old
        self._budget.warn(_BROKEN, None)
        edited = {name for name in SETTINGS if getattr(new, name) != getattr(old, name)}
        taken = edited & {"rules", "compare", "hosts"}
        if taken:
            self._rules.replace(new)
        if "budget" in edited and self._budget.take_budget(new.budget):
            taken.add("budget")
        if _how_to_ask(new) != _how_to_ask(old):
            taken.discard("hosts")
        if taken:
            log.info("took up the edited %s", " and ".join(sorted(taken)))
        if waiting := edited - taken:
            log.warning("restart the run to take up the edited %s", ", ".join(sorted(waiting)))
        return new


def _how_to_ask(settings: Settings) -> dict[tuple[str, str], object]:
    """The delays and logins in the hosts' tables."""
    return {
        (name, key): getattr(table, key)
        for name, table in settings.hosts.items()
        for key in table.model_fields_set & _HOW_TO_ASK
    }
