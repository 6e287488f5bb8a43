"""The kinds of value that settings hold. Text with units is parsed into seconds and bytes."""

import math
import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, SecretStr, field_validator

from scheduler.units import parse_duration, parse_rate, parse_size

PolicyName = Literal["uniform", "proportional", "optimal", "optimal-point", "nutch", "stormcrawler"]
Objective = Literal["freshness", "age"]
Order = Literal["fixed", "random", "purely-random"]
SyncPoints = Literal["even", "start", "mostly-start"]
Compare = Literal["main", "unordered", "text", "bytes"]
Watched = Literal["links", "images"]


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
Share = Annotated[float, Field(ge=0, lt=1)]
Seed = Annotated[int, Field(ge=0)]
HeaderText = Annotated[str, Field(pattern=r"^[!-~][ -~]*$")]
Secret = SecretStr


class HostSettings(BaseModel):
    """One `[hosts."name"]` table of recrawl.toml. None of it is ever stored."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    delay: Duration | None = None
    concurrency: Count | None = None
    compare: Compare | None = None
    select: tuple[str, ...] = ()  # CSS selectors of the content to compare
    exclude: tuple[str, ...] = ()  # CSS selectors of parts to leave out
    ignore: tuple[str, ...] = ()  # regular expressions of text to leave out
    watch: tuple[Watched, ...] = ()  # whose targets and alt texts count as content
    headers: dict[str, SecretStr] = {}
    username: str | None = None
    password: SecretStr | None = None

    @field_validator("select", "exclude", "ignore", "watch", mode="before")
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
