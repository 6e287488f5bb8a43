"""Which addresses a public host may not send the crawler to."""

from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, IPv6Network, ip_address

# IPv6 addresses whose last 32 bits are an IPv4 address: compatible, mapped and NAT64.
_CARRY_IPV4 = [IPv6Network(prefix) for prefix in ("::/96", "::ffff:0:0/96", "64:ff9b::/96")]


@lru_cache(maxsize=16384)
def is_private(address: str) -> bool:
    """Whether an IP address is anything but one public machine: loopback, link-local and so on."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return True
    if isinstance(parsed, IPv6Address):
        if any(parsed in network for network in _CARRY_IPV4):
            parsed = IPv4Address(int(parsed) & 0xFFFFFFFF)
        elif parsed.sixtofour:
            parsed = parsed.sixtofour
        elif parsed.is_site_local or parsed.is_reserved:
            return True
    return not parsed.is_global or parsed.is_multicast
