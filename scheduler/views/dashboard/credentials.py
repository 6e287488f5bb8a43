"""The token, the logins that it has opened, and the limit on guessing it. All in memory."""

import hmac
import ipaddress
import math
import secrets
import time
from collections.abc import Callable, Hashable
from typing import TypeVar

from scheduler.views.dashboard.exchange import RefusalError

K = TypeVar("K")
V = TypeVar("V")

LOGIN_LASTS = 30 * 86400  # seconds
TRIES_WINDOW = 60  # seconds
CLIENT_TRIES, PEER_TRIES = 10, 100
MOST_LOGINS, MOST_GUESSERS = 1000, 2000


class Credentials:
    """Says whether a token or a login's key is good.

    Secrets are kept and compared only as digests under a random key, so the time that an answer
    takes says nothing of their length or content.
    """

    def __init__(self, token: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._key, self._clock = secrets.token_bytes(), clock
        self._token = self._digest(token)
        self._logins: dict[bytes, float] = {}  # when each ends
        self._guesses: dict[Hashable, tuple[float, set[bytes]]] = {}  # until when, and which

    def is_token(self, given: str, peer: str, forwarded_for: str = "") -> bool:
        """RefusalError, right or wrong, while its sender has no tries left.

        Behind a proxy every client has one `peer`, so each address that it forwards for has tries
        of its own. Anyone can invent such addresses, so the peer has a limit too. A wrong token
        counts once however often it comes, so a script with an old one shuts nobody out.
        """
        now, digest, network = self._clock(), self._digest(given), _network(peer)
        limits = {(network, _network(forwarded_for)): CLIENT_TRIES, network: PEER_TRIES}
        windows = {}
        for sender, limit in limits.items():
            end, wrong = self._guesses.get(sender, (now, set()))
            if end <= now:
                end, wrong = now + TRIES_WINDOW, set()
            if len(wrong) >= limit:
                wait = math.ceil(end - now)
                message = f"too many wrong tokens; try again in {wait} s"
                raise RefusalError(429, message, {"Retry-After": str(wait)})
            windows[sender] = end, wrong
        if hmac.compare_digest(digest, self._token):
            return True
        for sender, (end, wrong) in windows.items():
            _keep(self._guesses, sender, (end, wrong | {digest}), MOST_GUESSERS)
        return False

    def log_in(self) -> str:
        """A new login's key, which is random and so tells nothing of the token."""
        key = secrets.token_urlsafe()
        _keep(self._logins, self._digest(key), self._clock() + LOGIN_LASTS, MOST_LOGINS)
        return key

    def is_logged_in(self, key: str) -> bool:
        return self._clock() < self._logins.get(self._digest(key), -math.inf)

    def log_out(self, key: str) -> None:
        self._logins.pop(self._digest(key), None)

    def _digest(self, secret: str) -> bytes:
        return hmac.digest(self._key, secret.strip().encode(errors="surrogatepass"), "sha256")


def _keep(table: dict[K, V], key: K, value: V, most: int) -> None:
    """A full table loses the entry that was written longest ago."""
    table.pop(key, None)
    table[key] = value
    if len(table) > most:
        del table[next(iter(table))]


def _network(text: str) -> str:
    """One machine has a whole /64 of IPv6 addresses to choose from."""
    try:
        address = ipaddress.ip_address(text.strip())
    except ValueError:
        return ""
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    return str(address.ipv4_mapped or address.packed[:8].hex())
