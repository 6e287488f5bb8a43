"""The public Python API of recrawl. Nothing that is not named here is public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scheduler.actions.add import Added
    from scheduler.actions.import_log import Imported
    from scheduler.actions.sync.mirror import Synced
    from scheduler.api.crawler import Crawler
    from scheduler.api.simulation import Simulation, simulate
    from scheduler.api.tallies import PolicyDifference, PolicyResult
    from scheduler.api.theory import (
        Allocation,
        allocate,
        estimate_rate,
        expected_age,
        expected_freshness,
    )
    from scheduler.content.sections import Section
    from scheduler.core.policies.plugin import ObservedPages, PolicyPlugin
    from scheduler.errors import InputError, RecrawlError
    from scheduler.live.progress import Progress
    from scheduler.results.diff import Diff
    from scheduler.results.explain import Explanation
    from scheduler.results.pages import PageInfo
    from scheduler.results.types import Change, SectionChanges, Status
else:
    # Imported on first use, so that `recrawl --help` waits for none of their libraries.
    _MODULES = {
        "actions.add": "Added",
        "actions.import_log": "Imported",
        "actions.sync.mirror": "Synced",
        "api.crawler": "Crawler",
        "api.simulation": "Simulation simulate",
        "api.tallies": "PolicyDifference PolicyResult",
        "api.theory": "Allocation allocate estimate_rate expected_age expected_freshness",
        "content.sections": "Section",
        "core.policies.plugin": "ObservedPages PolicyPlugin",
        "errors": "InputError RecrawlError",
        "live.progress": "Progress",
        "results.diff": "Diff",
        "results.explain": "Explanation",
        "results.pages": "PageInfo",
        "results.types": "Change SectionChanges Status",
    }

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Added",
    "Allocation",
    "Change",
    "Crawler",
    "Diff",
    "Explanation",
    "Imported",
    "InputError",
    "ObservedPages",
    "PageInfo",
    "PolicyDifference",
    "PolicyPlugin",
    "PolicyResult",
    "Progress",
    "RecrawlError",
    "Section",
    "SectionChanges",
    "Simulation",
    "Status",
    "Synced",
    "allocate",
    "estimate_rate",
    "expected_age",
    "expected_freshness",
    "simulate",
]
