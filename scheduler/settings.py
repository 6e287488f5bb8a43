"""Validated settings. Durations are seconds and rates are per second; text with units is parsed."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
)

from scheduler.errors import InputError
from scheduler.units import DAY, parse_duration, parse_rate, parse_size

PRODUCT_TOKEN = "recrawl"
VERSION = "0.1.0"

PolicyName = Literal["uniform", "proportional", "optimal", "optimal-point", "nutch", "stormcrawler"]
Objective = Literal["freshness", "age"]
Order = Literal["fixed", "random", "purely-random"]
SyncPoints = Literal["even", "start", "mostly-start"]
Compare = Literal["main", "text", "bytes"]


def _from_text(parse: Callable[[str], float]) -> BeforeValidator:
    def convert(value: object) -> object:
        if isinstance(value, bool):
            raise ValueError("should be a quantity with its unit, not true or false")
        if isinstance(value, timedelta):
            return value.total_seconds()
        return parse(value) if isinstance(value, str) else value

    return BeforeValidator(convert)


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


def _duration_or_none(text: str) -> float:
    return math.inf if text.strip().lower() == "none" else parse_duration(text)


Duration = Annotated[float, Field(ge=0, allow_inf_nan=False), _from_text(parse_duration)]
Span = Annotated[float, Field(gt=0, allow_inf_nan=False), _from_text(parse_duration)]
Limit = Annotated[float, Field(gt=0), _from_text(_duration_or_none)]
Rate = Annotated[float, Field(gt=0, allow_inf_nan=False), _from_text(parse_rate)]
Size = Annotated[int, Field(gt=0), _from_text(parse_size)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_boolean)]


class HostSettings(BaseModel):
    """One `[hosts."name"]` table of recrawl.toml. None of it is ever stored."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    delay: Duration | None = None
    concurrency: Count | None = None
    compare: Compare | None = None
    select: tuple[str, ...] = ()  # CSS selectors of the content to compare
    exclude: tuple[str, ...] = ()  # CSS selectors of parts to leave out
    ignore: tuple[str, ...] = ()  # regular expressions of text to leave out
    headers: dict[str, SecretStr] = {}
    username: str | None = None
    password: SecretStr | None = None

    @field_validator("select", "exclude", "ignore", mode="before")
    @classmethod
    def _one_or_many(cls, value: object) -> object:
        return (value,) if isinstance(value, str) else value

    @field_validator("ignore")
    @classmethod
    def _compiles(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression ({error})") from None
        return patterns


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    budget: Rate | None = None  # for each arm; None: a visit for each page each day
    policy: PolicyName = "optimal"
    objective: Objective = "freshness"
    order: Order = "fixed"
    sync_points: SyncPoints = "even"
    sync_period: Span = DAY
    save_up: Duration = 0.0
    first_pass: Literal["now", "paced"] = "now"
    max_rate: Rate | None = None  # None: the larger of 50/s and twice the budget of all arms
    host_delay: Duration = 1.0
    host_concurrency: Count = 8
    max_interval: Limit | None = None  # None: 10 cycles, or no limit with known rates
    probe_share: Annotated[float, Field(ge=0, lt=1)] = 0.05
    seed: Annotated[int, Field(ge=0)] | None = None

    concurrency: Count = 100
    user_agent: Annotated[str, Field(pattern=r"^[!-~][ -~]*$")] = f"{PRODUCT_TOKEN}/{VERSION}"
    timeout: Span = 30.0
    max_size: Size = 10_000_000
    compare: Compare = "main"
    allow_private: bool = False
    hosts: dict[str, HostSettings] = {}

    keep_visits: Count = 100
    keep_versions: Count = 5
    keep_events: Count | None = None  # None: the larger of 100,000 and ten for each page
    lease: Span = 30.0

    duration: Span | None = None  # None: until stopped
    serve: str | None = None
    log_format: Literal["text", "json"] = "text"
    webhook: SecretStr | None = None  # the URL itself often holds a token
    webhook_secret: SecretStr | None = None

    def for_host(self, name: str) -> HostSettings:
        return self.hosts.get(name, _NO_HOST_SETTINGS)

    def ceiling(self, total_budget: float) -> float:
        """The most requests a second, of any kind."""
        return self.max_rate or max(50.0, 2 * total_budget)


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
