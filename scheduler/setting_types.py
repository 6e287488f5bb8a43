"""The kinds of value that settings hold. Text with units is parsed into seconds and bytes."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    field_validator,
)

from scheduler.errors import InputError
from scheduler.globs import Glob
from scheduler.units import parse_duration, parse_rate, parse_size

MAX_WEIGHT = 1e12

BUILT_IN_POLICIES = ("uniform", "proportional", "optimal", "optimal-point", "nutch", "stormcrawler")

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


def tidy_tags(given: Iterable[str]) -> tuple[str, ...]:
    """Tags in one spelling and order. A text may hold several, parted by commas, `;` or `|`."""
    tags = {" ".join(tag.lower().split()) for text in given for tag in re.split("[,;|]", text)}
    for tag in tags:
        if len(tag) > 100 or not tag.isprintable():
            raise InputError(f"{tag[:30]!r} is not a tag; use up to 100 printable characters")
    return tuple(sorted(tags - {""}))


def policy_name(text: str) -> str:
    """In its one spelling. Whether there is such a plug-in is asked only when it is needed."""
    module, colon, path = (name := text.strip()).partition(":")
    if not colon and "/" not in name and not name.endswith(".py"):
        return name.lower().replace("_", "-")
    if module.endswith(".py") or not all(map(str.isidentifier, f"{module}.{path}".split("."))):
        raise ValueError(f"{name!r} is not a policy; name your own like package.module:Class")
    return name


def _one_or_many(value: object) -> object:
    return (value,) if isinstance(value, str) else value


PolicyName = Annotated[str, AfterValidator(policy_name)]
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
Weight = Annotated[float, Field(ge=0, le=MAX_WEIGHT), BeforeValidator(_not_boolean)]
UrlPattern = Annotated[str, AfterValidator(lambda text: Glob(text).pattern)]
UrlPatterns = Annotated[tuple[UrlPattern, ...], BeforeValidator(_one_or_many)]
Tags = Annotated[tuple[str, ...], BeforeValidator(_one_or_many), AfterValidator(tidy_tags)]


class PageSettings(BaseModel):
    """How pages are fetched and compared, which a host's table and a rule can both say."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    compare: Compare | None = None
    select: tuple[str, ...] = ()  # CSS selectors of the content to compare
    exclude: tuple[str, ...] = ()  # CSS selectors of parts to leave out
    ignore: tuple[str, ...] = ()  # regular expressions of text to leave out
    watch: tuple[Watched, ...] = ()  # whose targets and alt texts count as content
    render: bool = False  # fetch through a browser

    @field_validator("select", "exclude", "ignore", "watch", mode="before")
    @classmethod
    def _several(cls, value: object) -> object:
        return _one_or_many(value)

    @field_validator("ignore")
    @classmethod
    def _compiles(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression ({error})") from None
        return patterns


class HostSettings(PageSettings):
    """One `[hosts."name"]` table of recrawl.toml. None of it is ever stored."""

    delay: Duration | None = None
    concurrency: Count | None = None
    headers: dict[str, SecretStr] = {}
    username: str | None = None
    password: SecretStr | None = None
    ca_file: str | None = None  # the certificates to trust for this host, and no others


class Rule(PageSettings):
    """One `[[rules]]` table of recrawl.toml, for the pages whose URLs match its pattern."""

    match: UrlPattern
    every: Limit | None = None  # a sure interval; infinite lifts that of an earlier rule
    weight: Weight | None = None
    tags: Tags = ()


class StoredRule(Rule):
    """A rule that is kept in the crawl's database, and not in recrawl.toml."""


class Alert(BaseModel):
    """One `[[alerts]]` table of recrawl.toml. Its limits narrow each other; none is ever stored."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    to: SecretStr  # an Apprise URL, with each ${NAME} still in it
    match: UrlPatterns = ()
    tags: Tags = ()
    kinds: tuple[Literal["added", "changed", "gone", "moved"], ...] = ("changed", "gone", "moved")
    contains: tuple[str, ...] = ()
    digest: Span | None = None

    @field_validator("kinds", "contains", mode="before")
    @classmethod
    def _several(cls, value: object) -> object:
        return _one_or_many(value)

    @field_validator("kinds", "contains")
    @classmethod
    def _not_empty(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        if not texts or not all(text.strip() for text in texts):
            raise ValueError("is empty; fill it in, or leave it out")
        return texts
