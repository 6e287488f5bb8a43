"""Validated settings. Each is declared in `setting_table.py`."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from scheduler import setting_types
from scheduler.errors import InputError
from scheduler.setting_table import PRODUCT_TOKEN, VERSION, SettingTable
from scheduler.setting_types import Compare, HostSettings, Objective, Order, PolicyName, SyncPoints

__all__ = [
    "PRODUCT_TOKEN",
    "VERSION",
    "Compare",
    "HostSettings",
    "Objective",
    "Order",
    "PolicyName",
    "Settings",
    "SyncPoints",
    "make_settings",
]


class Settings(SettingTable, BaseModel):
    """The checked value of every setting, with durations in seconds and rates per second."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def for_host(self, name: str) -> HostSettings:
        return self.hosts.get(name, _NO_HOST_SETTINGS)

    def ceiling(self, total_budget: float) -> float:
        """The most requests a second, of any kind."""
        return self.max_rate or max(50.0, 2 * total_budget)


Settings.model_rebuild(_types_namespace={"kinds": setting_types})
_NO_HOST_SETTINGS = HostSettings()


def make_settings(values: Mapping[str, Any], *, origin: str = "") -> Settings:
    """Settings from `values`, where None means "not given". `origin` names them in an error."""
    try:
        return Settings.model_validate({k: v for k, v in values.items() if v is not None})
    except ValidationError as error:
        raise InputError(_one_line(error, origin)) from None


def _one_line(error: ValidationError, origin: str) -> str:
    first = error.errors()[0]
    name = ".".join(str(part) for part in first["loc"])
    if first["loc"][0] in ("rules", "alerts") and len(first["loc"]) > 2:
        name = f"{str(first['loc'][0])[:-1]} {int(first['loc'][1]) + 1}: {first['loc'][2]}"
    where = f"{origin}: {name}" if origin else name.replace("_", "-")
    if first["type"] == "extra_forbidden":
        return f"{where}: no such setting; see the reference for the names"
    if first["type"] in ("int_parsing", "float_parsing"):
        wanted = (
            "a whole number, like 8" if first["type"] == "int_parsing" else "a number, like 0.05"
        )
        return f"{where}: {first['input']!r} is not {wanted}"
    message = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
    return f"{where}: {message}"
