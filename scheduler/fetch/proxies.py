"""Proxies, from http_proxy, https_proxy, all_proxy and no_proxy."""

import asyncio
import time
import urllib.request
from base64 import b64encode
from collections.abc import MutableMapping
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_network
from typing import Any, NamedTuple

from yarl import URL

from scheduler.errors import InputError
from scheduler.fetch import addresses
from scheduler.fetch.resolver import Resolver

_LOOKUP_TIMEOUT = 2.0
_LOOKUP_LIFE = 300.0


class Proxy(NamedTuple):
    """A proxy's address, and the headers that log in to it."""

    url: URL  # without its password
    headers: dict[str, str]

    def route(self, url: URL, headers: MutableMapping[str, str]) -> dict[str, Any]:
        """aiohttp's arguments for a request through it. Its login must never enter a tunnel."""
        if url.scheme == "https":
            return {"proxy": self.url, "proxy_headers": self.headers}
        headers.update(self.headers)
        return {"proxy": self.url}


class Proxies:
    """The proxies that the environment names at the start, which is false if there are none."""

    def __init__(self) -> None:
        named = urllib.request.getproxies_environment()
        self._exempt = named.get("no", "").lower().replace(",", " ").split()
        self._by_scheme = {
            scheme: _parse(named[key], key)
            for scheme in ("http", "https")
            if (key := scheme if scheme in named else "all") in named
        }
        self._lookups: dict[str, tuple[float, list[str]]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_scheme)

    def for_url(self, url: URL) -> Proxy | None:
        if any(_is_exempt(url, entry) for entry in self._exempt):
            return None
        return self._by_scheme.get(url.scheme)

    async def leads_to_private(self, name: str) -> bool:
        return any(map(addresses.is_private, await self.addresses_of(name)))

    async def addresses_of(self, name: str) -> list[str]:
        """The proxy resolves the name out of sight, so the local answer is the best there is."""
        expires, found = self._lookups.get(name, (0.0, []))
        if time.monotonic() >= expires:
            try:
                async with asyncio.timeout(_LOOKUP_TIMEOUT):
                    found = [answer["host"] for answer in await Resolver().resolve(name)]
            except (OSError, UnicodeError):
                found = []
            self._lookups[name] = (time.monotonic() + _LOOKUP_LIFE, found)
        return found


def basic_authorization(user: str, password: str) -> str:
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def _is_exempt(url: URL, entry: str) -> bool:
    """As curl reads an entry of no_proxy: a domain, an address or a range. It may have a port."""
    host, entry = (url.raw_host or "").rstrip("."), entry.removesuffix(f":{url.port}")
    if entry == "*":
        return True
    if address := _network(host):
        network = _network(entry.replace("[", "").replace("]", ""))
        return network is not None and address.network_address in network
    return f".{host}".endswith("." + entry.removeprefix("*").strip("."))


@lru_cache(maxsize=1024)
def _network(text: str) -> IPv4Network | IPv6Network | None:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        return None


def _parse(text: str, key: str) -> Proxy:
    try:
        url = URL(text if "://" in text else f"http://{text}")
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise InputError(f"{key}_proxy is not an HTTP proxy; write it like http://proxy:3128")
    headers = {}
    if url.user or url.password:
        headers["Proxy-Authorization"] = basic_authorization(url.user or "", url.password or "")
    return Proxy(url.origin(), headers)
