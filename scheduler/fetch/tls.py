"""Which certificates are trusted: the system's, or those in a host's own `ca_file`."""

import os
import ssl

from scheduler.errors import InputError
from scheduler.settings import Settings


class TrustedCertificates:
    """Gives the TLS context for each host. `True` stands for aiohttp's own."""

    def __init__(self, settings: Settings) -> None:
        # aiohttp reads the system's trust on import, which may be before these variables were set.
        chosen = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
        self.default: ssl.SSLContext | bool = _context(None) if chosen else True
        self._by_host = {
            name: _private_context(name, host.ca_file)
            for name, host in settings.hosts.items()
            if host.ca_file
        }

    def for_host(self, name: str) -> ssl.SSLContext | bool:
        return self._by_host.get(name, self.default)


def _context(ca_file: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=ca_file)
    context.set_alpn_protocols(["http/1.1"])
    return context


def _private_context(name: str, ca_file: str) -> ssl.SSLContext:
    try:
        context = _context(ca_file)
    except ssl.SSLError:
        raise InputError(
            f"hosts.{name}.ca_file: {ca_file} holds no certificate; give one in the PEM format"
        ) from None
    except (OSError, ValueError):
        raise InputError(
            f"hosts.{name}.ca_file: {ca_file} cannot be opened; check the name"
        ) from None
    # From Python 3.13 on, the default refuses authorities that lack extensions which RFC 5280
    # asks for, as many private ones do. Signatures, names and dates are checked all the same.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
