"""Where settings come from: flags, then RECRAWL_*, then recrawl.toml, then the crawl's last run."""

import difflib
import json
import logging
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scheduler.errors import InputError
from scheduler.setting_table import SETTINGS

if TYPE_CHECKING:
    from scheduler.settings import Settings

DEFAULT_DATABASE = "recrawl.db"
DEFAULT_FILE = "recrawl.toml"

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_JSON_EXAMPLES = {
    "hosts": '{"a.org": {"delay": 5}}',
    "rules": '[{"match": "*/news/*", "every": "1h"}]',
    "alerts": '[{"to": "ntfy://my-topic"}]',
}


def database_target(db: str | None, config: str | None = None) -> str:
    if db is not None and not db.strip():
        raise InputError("--db is empty; name a file or a database URL")
    if target := db or os.environ.get("RECRAWL_DB"):
        return target
    name, in_file = _read_file(config)
    if "db" not in in_file:
        return DEFAULT_DATABASE
    named = with_variables(in_file["db"], f"{name}: ")
    if not isinstance(named, str) or not named.strip():
        raise InputError(f'{name}: db should be a file or a URL in quotes, like db = "recrawl.db"')
    if "://" in named or named.startswith(("~", ":")):
        return named
    return str(Path(name).parent / named)  # the same crawl, from whatever folder


def load_settings(
    given: Mapping[str, Any],
    config: str | None = None,
    remembered: Mapping[str, Any] | None = None,
    *,
    fetching: bool = True,
) -> "Settings":
    """None in `given` means "not given"; the word `default` hides every later source.

    Unless `fetching`, a secret whose ${NAME} is not set is left out, and is no error.
    """
    from scheduler.settings import make_settings

    name, in_file = _read_file(config)
    in_file.pop("db", None)
    _fill_secrets(in_file, [key for key in SETTINGS if SETTINGS[key].secret], f"{name}: ", fetching)
    values = {k: v for k, v in (remembered or {}).items() if k in SETTINGS}
    hosts: dict[str, dict[str, Any]] = {}
    for origin, layer in ((name, in_file), *_environment(), ("", given)):
        layer = _tidy({k: v for k, v in layer.items() if v is not None}, origin, fetching)
        for key in [k for k, v in layer.items() if v == "default" and k in SETTINGS]:
            del layer[key]
            values.pop(key, None)
        make_settings(layer, origin=origin)  # so that an error names the place to fix
        for host, table in layer.pop("hosts", {}).items():
            hosts[host] = hosts.get(host, {}) | table
        values |= layer
    return make_settings(values | {"hosts": hosts})


def worth_remembering(settings: "Settings") -> dict[str, Any]:
    """What was chosen for this run and should hold for the next, as plain JSON."""
    chosen = settings.model_dump(
        include={key for key in settings.model_fields_set if SETTINGS[key].remembered}
    )
    return {key: "none" if value == float("inf") else value for key, value in chosen.items()}


def plain_name(text: str) -> str:
    """A choice as it is spelt in the code, however it was typed."""
    return text.strip().lower().replace("_", "-")


def file_mark(config: str | None) -> tuple[int, ...]:
    """Something that differs once the settings file has been edited, made or deleted."""
    try:
        found = Path(config or os.environ.get("RECRAWL_CONFIG") or DEFAULT_FILE).expanduser().stat()
    except OSError:
        return ()
    return (found.st_mtime_ns, found.st_size, found.st_ino)


def _read_file(config: str | None) -> tuple[str, dict[str, Any]]:
    name = config or os.environ.get("RECRAWL_CONFIG")
    if not name and not Path(DEFAULT_FILE).exists():
        return DEFAULT_FILE, {}
    name = name or DEFAULT_FILE
    from scheduler.inputs.text_files import read_text

    text = re.sub(r"\r\n?", "\n", read_text(name))
    try:
        return name, _with_plain_keys(tomllib.loads(text), name)
    except tomllib.TOMLDecodeError as error:
        remedy = _odd_character(text, str(error)) or 'write settings like budget = "5000/day"'
        raise InputError(f"{name} is not valid TOML: {error}; {remedy}") from None


def _odd_character(text: str, error: str) -> str | None:
    """Text that was pasted from a page brings spaces and quotes that only look like TOML's."""
    if place := re.search(r"at line (\d+), column (\d+)", error):
        character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1]
        if not character.isascii():
            name = unicodedata.name(character, "character").lower()
            return f"that is a {name} (U+{ord(character):04X}), so type it again or delete it"
    return None


def _environment() -> Iterator[tuple[str, dict[str, Any]]]:
    """A layer for each variable, so that an error can name it."""
    for field in SETTINGS:
        variable = f"RECRAWL_{field.upper()}"
        if not (text := os.environ.get(variable)):
            continue
        try:
            value = json.loads(text) if field in _JSON_EXAMPLES else text
        except ValueError:
            raise InputError(f"{variable} should be JSON, like {_JSON_EXAMPLES[field]}") from None
        yield variable, {field: value}


def _with_plain_keys(table: Mapping[str, Any], origin: str) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for key, value in table.items():
        name = key.strip().lower().replace("-", "_")
        if name in plain:
            raise InputError(f"{origin}: {key} is given twice; keep one")
        plain[name] = value
    return plain


def _tidy(layer: dict[str, Any], origin: str, fetching: bool) -> dict[str, Any]:
    prefix = f"{origin}: " if origin else ""
    for key in layer.keys() & {"config", "allow_host"}:
        flag = key.replace("_", "-")
        raise InputError(f"{prefix}{key} cannot be set here; use --{flag} or RECRAWL_{key.upper()}")
    _check_names(layer, [*SETTINGS, "db"], prefix)
    if type(layer.get("serve")) is int:
        layer["serve"] = str(layer["serve"])
    agent = layer.get("user_agent")
    if isinstance(agent, str):
        agent = layer["user_agent"] = agent.strip()
        if not (agent and agent.isascii() and agent.isprintable()):
            raise InputError(
                f"{prefix}the user agent must be one line of ASCII, "
                'like "acme-index/1.0 (+https://example.com/bot)"'
            )
    for key in layer.keys() & SETTINGS:
        kind, value = SETTINGS[key].metavar, layer[key]
        # A bare 5000 would mean 5,000 a second, which nobody wants by accident.
        if kind == "RATE" and not isinstance(value, str):
            raise InputError(f'{prefix}{key} needs a unit, like "5000/day"')
        if key == "policy" and isinstance(value, str) and plain_name(value) != "default":
            from scheduler.plugins import named_policy

            layer[key] = named_policy(value, prefix)
        elif kind == "NAME" and isinstance(value, str):
            layer[key] = plain_name(value)
    if "hosts" in layer:
        layer["hosts"] = _host_tables(layer["hosts"], prefix, fetching)
        for table in layer["hosts"].values():
            if isinstance(file := table.get("ca_file"), str | Path):  # as `db`, beside the file
                table["ca_file"] = str(Path(origin).parent / os.path.expanduser(file))  # noqa: PTH111
    if "rules" in layer:
        layer["rules"] = _rule_tables(layer["rules"], prefix)
    if "alerts" in layer:
        layer["alerts"] = _alert_tables(layer["alerts"], prefix)
    return layer


def _check_names(table: Mapping[str, Any], known: list[str], prefix: str) -> None:
    for key in table:
        if key not in known and (near := difflib.get_close_matches(key, known, n=1)):
            raise InputError(f"{prefix}{key}: no such setting; did you mean {near[0]}?")


def _host_tables(tables: object, prefix: str, fetching: bool) -> dict[str, dict[str, Any]]:
    from scheduler.settings import HostSettings
    from scheduler.urls import host_of, normalise

    shape = f'{prefix}each host needs a table with its name in quotes, like [hosts."example.org"]'
    if not isinstance(tables, Mapping):
        raise InputError(shape)
    tidy: dict[str, dict[str, Any]] = {}
    for name, table in tables.items():
        if not isinstance(table, Mapping):
            raise InputError(shape)
        table = _with_plain_keys(table, f"{prefix}hosts")
        # Unquoted, a name's dots make tables within tables.
        if any(isinstance(value, Mapping) for key, value in table.items() if key != "headers"):
            raise InputError(shape)
        # In TOML, all that follows a table's heading belongs to that table.
        for key in table.keys() & SETTINGS.keys() - HostSettings.model_fields.keys():
            own = key.removeprefix("host_")
            remedy = f"write {own}" if own != key else "move it above the first [hosts] table"
            raise InputError(f"{prefix}{key} is not a setting of the host {name}; {remedy}")
        _check_names(table, list(HostSettings.model_fields), f"{prefix}hosts.{name}.")
        _fill_secrets(table, ("headers", "username", "password"), f"{prefix}hosts: ", fetching)
        try:
            url = normalise(name if "//" in name else f"https://{name.strip()}")
        except InputError:
            raise InputError(f"{prefix}hosts: {name!r} is not a host name") from None
        host = host_of(url)
        if fetching and not url.endswith(f"{host}/"):
            _warn_of_path(prefix, url.partition("//")[2], host)
        tidy[host] = tidy.get(host, {}) | table
    return tidy


@cache  # a run reads its settings more than once
def _warn_of_path(prefix: str, name: str, host: str) -> None:
    logging.getLogger("recrawl").warning(
        '%s[hosts."%s"] covers the whole host %s, whatever the path; '
        'for a part of it, use [[rules]] with match = "*://%s*"',
        *(prefix, name, host, name.rstrip("*")),
    )


def _rule_tables(tables: object, prefix: str) -> list[dict[str, Any]]:
    from scheduler.setting_types import Rule

    missing = {"match": 'say which pages it is for, like match = "*/docs/*"'}
    return _listed_tables(tables, "rule", list(Rule.model_fields), missing, prefix)


def _alert_tables(tables: object, prefix: str) -> list[dict[str, Any]]:
    from scheduler.setting_types import Alert

    missing = {"to": 'say where it goes, like to = "ntfy://my-topic"'}
    return _listed_tables(tables, "alert", list(Alert.model_fields), missing, prefix)


def _listed_tables(
    tables: object, noun: str, keys: list[str], missing: dict[str, str], prefix: str
) -> list[dict[str, Any]]:
    """`missing` has what to say for want of each key that a table needs."""
    if not isinstance(tables, list | tuple) or not all(isinstance(t, Mapping) for t in tables):
        raise InputError(f"{prefix}each {noun} needs a table of its own, headed [[{noun}s]]")
    tidy = [_with_plain_keys(table, f"{prefix}{noun}s") for table in tables]
    for number, table in enumerate(tidy, 1):
        where = f"{prefix}{noun} {number}: "
        for key in table.keys() & SETTINGS.keys() - keys:
            one = "an alert" if noun == "alert" else "a rule"
            raise InputError(f"{where}{key} is not a key of {one}; move it above the first table")
        _check_names(table, keys, where)
        for key in missing.keys() - table.keys():
            raise InputError(where + missing[key])
        for key in table.keys() & {"every", "digest"}:
            if type(table[key]) is int:  # people mean seconds, minutes and hours alike
                raise InputError(f'{where}{key} needs a unit, like "1h"')
    return tidy


def _fill_secrets(table: dict[str, Any], keys: Iterable[str], prefix: str, needed: bool) -> None:
    for key in table.keys() & keys:
        try:
            table[key] = with_variables(table[key], prefix)
        except InputError:
            if needed:
                raise
            del table[key]


def with_variables(value: object, prefix: str) -> object:
    def look_up(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise InputError(f"{prefix}{match[0]} is not set in the environment; set it")
        return os.environ[match[1]]

    if isinstance(value, Mapping):
        return {key: with_variables(item, prefix) for key, item in value.items()}
    return _VARIABLE.sub(look_up, value) if isinstance(value, str) else value
