"""Which of the URLs that a source or a file lists are wanted, and in what spelling."""

import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote_plus

from scheduler.errors import InputError
from scheduler.globs import Glob
from scheduler.inputs.sitemaps import ListedUrl
from scheduler.urls import origin_of

_PAGE_NAME = re.compile(r"[^/]*\.(?:x?html?|php|aspx?|jsp)$", re.IGNORECASE)


class Scope:
    """The filter that a source was added with, made from the options that are stored with it."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        self.folder: str | None = options.get("folder")  # a path that ends in a slash
        self.drop_unlisted: bool = options.get("drop_unlisted", False)
        self._include = [Glob(pattern) for pattern in options.get("include", ())]
        self._exclude = [Glob(pattern) for pattern in options.get("exclude", ())]
        self._strip: list[str] = options.get("strip_params", [])

    def respelt(self, url: str) -> str:
        """Without the unwanted parameters. The rest of the query stays as it was written."""
        if not self._strip or "?" not in url:
            return url
        address, _, query = url.partition("?")
        kept = [pair for pair in query.split("&") if not self._is_stripped(pair)]
        return f"{address}?{'&'.join(kept)}" if kept else address

    def _is_stripped(self, pair: str) -> bool:
        name = unquote_plus(pair.partition("=")[0]).lower()
        return any(fnmatchcase(name, pattern) for pattern in self._strip)

    def may_pass(self, url: str) -> bool:
        """Whether its links may be followed. Wanted pages are often linked from unwanted ones."""
        if self.folder and not f"{_path_of(url)}/".startswith(self.folder):
            return False
        return not any(glob.matches(url) for glob in self._exclude)

    def takes(self, url: str) -> bool:
        included = not self._include or any(glob.matches(url) for glob in self._include)
        return included and self.may_pass(url)

    def among(self, entries: list[ListedUrl]) -> list[ListedUrl]:
        """Those that are wanted, respelt."""
        if not (self.folder or self._include or self._exclude or self._strip):
            return entries
        respelt = (entry._replace(url=self.respelt(entry.url)) for entry in entries)
        return [entry for entry in respelt if self.takes(entry.url)]

    def to_follow(self, links: Iterable[str]) -> list[str]:
        return [link for link in dict.fromkeys(map(self.respelt, links)) if self.may_pass(link)]


def scope_options(
    include: Iterable[str], exclude: Iterable[str], strip_params: Iterable[str]
) -> dict[str, Any]:
    """Those that were given, checked and ready to be stored."""
    options = {"include": _patterns("include", include), "exclude": _patterns("exclude", exclude)}
    names = [name.strip().lower() for text in strip_params for name in text.split(",")]
    for name in names:
        if not name or re.search("[=&?]", name):
            raise InputError(f"--strip-param {name!r} is not a name; write it like sid or 'utm_*'")
    options["strip_params"] = [name.replace("[", "[[]") for name in names]
    return {key: values for key, values in options.items() if values}


def folder_of(url: str) -> str:
    """The folder that a section's URL means: /docs, /docs/ and /docs/index.html are all /docs/."""
    return _PAGE_NAME.sub("", _path_of(url)).removesuffix("/") + "/"


def _path_of(url: str) -> str:
    return url[len(origin_of(url)) :].partition("?")[0]


def _patterns(flag: str, texts: Iterable[str]) -> list[str]:
    try:
        return [Glob(text).pattern for text in texts]
    except InputError as error:
        raise InputError(f"--{flag}: {error}") from None
