"""The pieces that every view is built from, and the templates that lay them out."""

import base64
import hashlib
import json
import re
from datetime import datetime
from functools import cache
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from scheduler.results.pages import GIVEN_UP
from scheduler.settings import VERSION
from scheduler.urls import readable, readable_host
from scheduler.views import wording
from scheduler.views.charts.style import Chart

_FILTERS = (
    *(wording.count, wording.duration, wording.every, wording.moment, wording.number),
    *(wording.pace, wording.percent, wording.percent_range, wording.points, wording.relative),
    *(
        wording.brief,
        wording.sentence,
        wording.listed,
        wording.host_trouble,
        readable,
        readable_host,
    ),
)
# What would reorder the text around it, or not show at all, is spelt out.
_SPELT_OUT = {
    code: ascii(chr(code))[1:-1]
    for first, last in ((0, 8), (11, 31), (127, 159), (0x202A, 0x202E), (0x2066, 0x2069))
    for code in range(first, last + 1)
}


class Answer(NamedTuple):
    """The sentence that heads a view, and the detail below it."""

    headline: str
    detail: str


class ShownNotice(NamedTuple):
    """Something that needs attention, and the view that shows what it is about."""

    text: str
    link: str | None = None


class Tile(NamedTuple):
    """One large figure with its label."""

    label: str
    value: str
    note: str = ""
    field: str = ""  # its place in the JSON output, for those who read the page by script


class Panel(NamedTuple):
    """A chart with its words. Without a chart, the caption says what is still missing."""

    name: str
    title: str
    caption: str
    chart: Chart | None = None


class TableView(NamedTuple):
    """A table whose cells are ready to be shown."""

    title: str
    caption: str
    columns: list[str]
    rows: list[list[str]]


def render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


@cache
def asset(name: str) -> str:
    return files(__package__).joinpath("static", name).read_text(encoding="utf-8")


def report_policy() -> str:
    """A report may use its own style sheet and icon, and nothing else."""
    digest = base64.b64encode(hashlib.sha256(asset("style.css").encode()).digest()).decode()
    return f"default-src 'none'; style-src 'sha256-{digest}'; img-src data:; base-uri 'none'"


def _epoch(time: str | datetime | float) -> float:
    if isinstance(time, str):
        time = datetime.fromisoformat(time)
    return time.timestamp() if isinstance(time, datetime) else time


def link(path: str, **query: object) -> str:
    """Links are relative, so that the dashboard works under a proxy's prefix."""
    filled = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(filled)}" if filled else path


def _as_in_toml(value: object) -> str:
    """A rule's value, so that it can be pasted into recrawl.toml."""
    if isinstance(value, list):
        return f"[{', '.join(map(_as_in_toml, value))}]"
    if isinstance(value, str) and "\\" in value and "'" not in value:
        return f"'{value}'"
    return json.dumps(value, ensure_ascii=False)


def _with_commands(text: str) -> Markup:
    """Messages put commands between backticks."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(_visible(text)))))


def _visible(value: object) -> object:
    plain_text = isinstance(value, str) and not isinstance(value, Markup)
    return str(value).translate(_SPELT_OUT) if plain_text else value


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters.update({function.__name__: function for function in _FILTERS})
    environment.filters.update(epoch=_epoch, with_commands=_with_commands, toml=_as_in_toml)
    environment.tests["web_url"] = lambda url: url.startswith(("http://", "https://"))
    environment.globals.update(
        asset=lambda name: Markup(asset(name)),
        link=link,
        icon_url="data:image/svg+xml," + quote(asset("icon.svg")),
        report_policy=report_policy(),
        version=VERSION,
        unknown=wording.UNKNOWN,
        given_up=GIVEN_UP,
    )
    return environment
