"""Flags that several commands share, and those that follow from the table of settings."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from scheduler.errors import InputError
from scheduler.setting_table import SETTINGS

if TYPE_CHECKING:
    from scheduler.results.stored import StoredCrawl

T = TypeVar("T")
Command = Callable[..., None]
Given = dict[str, Any]  # settings by name; None means "not given", so that other sources apply


def flag(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


Db = Annotated[str | None, flag("FILE|URL", "A file or a SQLAlchemy URL. Default: recrawl.db.")]
Config = Annotated[str | None, flag("FILE", "The settings file. Default: recrawl.toml.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Url = Annotated[str, typer.Argument(metavar="URL", show_default=False)]
Limit = Annotated[
    int | None, typer.Option(metavar="N", min=0, max=2**63 - 1, help="Print at most N.")
]
Sources = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="SOURCE...",
        help="A URL, - for standard input, or a file: a URL list, CSV, sitemap or feed.",
        show_default=False,
    ),
]
Urls = Annotated[list[str] | None, typer.Argument(metavar="URL...", show_default=False)]
Host = Annotated[str | None, flag("HOST", "Only this host's pages.")]
Match = Annotated[list[str] | None, flag("GLOB", "Only pages whose URL matches, like '*/docs/*'.")]
Tag = Annotated[list[str] | None, flag("NAME", "Only pages with this tag.")]
All = Annotated[bool, typer.Option("--all", help="Every page.")]
AllowHost = Annotated[
    list[str] | None,
    flag("NAME", "A host name that the dashboard answers to, besides localhost and IP addresses."),
]


def with_settings(**own_help: str) -> Callable[[Command], Command]:
    """Put the command's flags from the table of settings in the place of its parameter `given`.

    `own_help` is for those that mean something else to this command.
    """

    def decorate(command: Command) -> Command:
        names = [name for name in SETTINGS if command.__name__ in SETTINGS[name].commands.split()]

        @functools.wraps(command)
        def with_flags(**flags: Any) -> None:
            given = {name: flags.pop(name) for name in names}
            command(given=given, **flags)

        parameters: list[inspect.Parameter] = []
        for own in inspect.signature(command).parameters.values():
            if own.name == "given":
                parameters += [_setting_flag(name, own_help.get(name)) for name in names]
            else:
                parameters.append(own)
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return with_flags

    return decorate


def _setting_flag(name: str, own_help: str | None) -> inspect.Parameter:
    """It is text even where it holds a number, so that it can also hold `default`."""
    setting = SETTINGS[name]
    words = own_help or f"{setting.meaning}. Default: {setting.shown_default}.".replace("`", "")
    kind: Any = Annotated[str | None, flag(setting.metavar, words)]
    if not setting.metavar:
        kind = Annotated[bool | None, typer.Option(f"--{name.replace('_', '-')}", help=words)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)


def stored_crawl(db: str | None, config: str | None, given: Given | None = None) -> "StoredCrawl":
    from scheduler.results.stored import StoredCrawl  # here, so that `--help` does not wait for it

    return StoredCrawl(db, config, given)


def parsed(name: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def parsed_if_given(name: str, parse: Callable[[str], T], text: str | None) -> T | None:
    return None if text is None else parsed(name, parse, text)
