"""Finds users' own policies by name. Only `policy_class` imports their code."""

import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from scheduler.errors import InputError
from scheduler.setting_types import BUILT_IN_POLICIES, policy_name

_GROUP = "recrawl.policies"


def policy_choices() -> list[str]:
    return [*BUILT_IN_POLICIES, *sorted(_installed().keys() - BUILT_IN_POLICIES)]


def is_policy(name: str) -> bool:
    return name in BUILT_IN_POLICIES or ":" in name or name in _installed()


def named_policy(text: str, prefix: str = "") -> str:
    """The name in its one spelling, or an InputError if no policy can have it."""
    try:
        name = policy_name(text)
    except ValueError as error:
        raise InputError(f"{prefix}policy: {error}") from None
    if not is_policy(name):
        choices = ", ".join(map(repr, policy_choices()))
        raise InputError(f"{prefix}policy: should be {choices} or package.module:Class")
    return name


def check_policy(name: str) -> None:
    """For what is about to plan with it, so that a bad name changes nothing."""
    if name not in BUILT_IN_POLICIES:
        policy_class(name)


def policy_class(name: str) -> type[Any]:
    module, _, path = _target(name).partition(":")
    try:
        with _also_from_this_folder():
            found: Any = import_module(module)
        for part in path.split("."):
            found = getattr(found, part)
    except (Exception, SystemExit) as error:
        raise InputError(
            f"the policy {name} cannot be loaded ({describe_fault(error)}); "
            "install or mend it, or give another --policy"
        ) from error
    if not (inspect.isclass(found) and callable(getattr(found, "shares", None))):
        raise InputError(f"the policy {name} is not a class with a method shares(pages)")
    return found


def describe_fault(error: BaseException) -> str:
    """What a plug-in raised, and the first place in its own code that led there."""
    ours = (str(Path(__file__).parent), "<frozen", inspect.getfile(import_module))
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(ours)
    ]
    where = f" at {frames[0].filename}:{frames[0].lineno}" if frames else ""
    return f"{type(error).__name__}{where}: {' '.join(str(error).split())[:200]}".rstrip(": ")


def _target(name: str) -> str:
    targets = {name} if ":" in name else _installed().get(name, set())
    if not targets:
        raise InputError(
            f"the policy {name} is not installed; install it, or give another --policy"
        )
    if len(targets) > 1:
        raise InputError(f"several policies are named {name}; give {' or '.join(sorted(targets))}")
    return targets.pop()


def _installed() -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for entry in entry_points(group=_GROUP):
        name = entry.name.strip().lower().replace("_", "-")
        found.setdefault(name, set()).add(entry.value.partition("[")[0].replace(" ", ""))
    return found


@contextmanager
def _also_from_this_folder() -> Iterator[None]:
    """Last, so that a stray file there cannot stand in for an installed module."""
    sys.path.append(folder := str(Path.cwd()))
    try:
        yield
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]
