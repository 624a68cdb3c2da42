"""Which addresses a page may be read from."""

import socket
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any

Network = IPv4Network | IPv6Network

_NAT64 = ip_network("64:ff9b::/96")
_UNICAST = ip_network("2000::/3")
# Some versions of Python call these global. The single address is Azure's agent inside each virtual machine.
_SPECIAL = [ip_network(it) for it in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16", "2001::/23", "3fff::/20")]


def permitted(text: str, private: Iterable[Network] = ()) -> bool:
    """Whether this is a public address, or one in `private`. Any but the standard spelling is neither."""
    try:
        given = ip_address(text)
    except ValueError:
        return False
    address = _unwrapped(given)
    if any(given in network or address in network for network in private):
        return True
    if address.is_multicast or any(address in network for network in _SPECIAL):
        return False
    return address.is_global and (address.version == 4 or address in _UNICAST)


def _unwrapped(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one leads to, if any."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


class Refused(OSError):
    """The address is not permitted."""


@dataclass(frozen=True)
class Guard:
    """Makes the sockets of a session. It sees the very address to be dialled, so DNS has no second say."""

    private: tuple[Network, ...]

    def __call__(self, info: tuple[Any, ...]) -> socket.socket:
        family, kind, protocol, _, address = info
        if not permitted(address[0], self.private):
            raise Refused
        return socket.socket(family, kind, protocol)
