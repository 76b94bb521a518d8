"""One entry of an ALLOW or DENY list, and the party that it is matched against."""

import fnmatch
import ipaddress
import re
import socket
from collections.abc import Iterable

import msgspec

from kuntur.errors import KunturError
from kuntur.security.claims import Claims

ANONYMOUS = "unauthenticated@unmapped"

_Network = ipaddress.IPv4Network | ipaddress.IPv6Network


class Place(msgspec.Struct, frozen=True):
    """Where a connection comes from."""

    addresses: tuple[str, ...]
    names: tuple[str, ...] = ()
    """Host names, in lower case, that lead back to one of the addresses."""


class Party(msgspec.Struct, frozen=True):
    """Someone who wants a permission."""

    identity: str
    place: Place
    claims: Claims | None = None
    """Those of the party's own token."""
    is_vouched: bool = False
    """The kernel named this user: to an access point, or to a master."""
    is_owner: bool = False
    """Root or the pool's owner, on the machine that decides. They can rewrite the rules, so none applies to them."""
    alias: str = ""
    """A second identity: HTCondor's configs call a machine's root `condor`."""
    proof: tuple[tuple[str, str], ...] = ()
    """The job attributes that record what its token or certificate says."""


class Rule:
    """`user@domain/host`, either half alone, with * for any text. A host may be an address or a network."""

    def __init__(self, text: str) -> None:
        self.text = text
        user, slash, host = text.partition("/")
        if not slash and "@" in text:
            host = "*"
        elif not slash or _network(text):
            user, host = "*", text
        if text.startswith("+") or not (user and host) or re.fullmatch(r"[\d.]+", user):
            raise KunturError(f"{text!r} is not an identity, a host or a network")
        self._network = _network(host)
        if "/" in host and not self._network:
            raise KunturError(f"{host!r} is not a network")
        name, _, domain = user.partition("@")
        self._user = _pattern(f"{name}@{domain.lower() or '*'}")
        self.host = host.lower().removesuffix(".")
        self._host = _pattern(self.host)
        self.is_by_name = not self._network and not re.fullmatch(r"[\d.*]+|[\da-f*]*:[\da-f:*]*", self.host)
        self.names_identity = bool(user.partition("@")[0].strip("*") or domain.strip("*"))
        self.is_wide = "*" in self.host or bool(self._network and self._network.num_addresses > 1)

    def matches(self, party: Party) -> bool:
        names = (identity.rpartition("@") for identity in (party.identity, party.alias) if identity)
        if not any(self._user.match(f"{name}@{domain.lower()}") for name, _, domain in names):
            return False
        if self._network:
            networks = filter(None, map(_network, party.place.addresses))
            return any(network.network_address in self._network for network in networks)
        # A name such as 10.0.example.org must not pass for the addresses 10.0.*
        return any(map(self._host.match, party.place.names if self.is_by_name else party.place.addresses))


def locate(address: str, hosts: Iterable[str]) -> Place:
    """Ask the resolver, which blocks, for the names of `address`: its own, and those among `hosts`."""
    try:
        name, aliases, _ = socket.gethostbyaddr(address)
        candidates = {name, *aliases}
    except OSError:
        candidates = set()
    candidates.update(host for host in hosts if "*" not in host)
    return Place((address,), tuple(name.lower() for name in candidates if address in _addresses(name)))


def place_of_hosts(hosts: list[str]) -> Place:
    """The place of a machine that a config names. The resolver blocks."""
    addresses = sorted({address for host in hosts for address in _addresses(host)}) or ["0.0.0.0"]
    names = {name for address in addresses for name in locate(address, ()).names}
    return Place(tuple(addresses), tuple(names | {host.lower() for host in hosts}))


def _addresses(name: str) -> set[str]:
    try:
        return {str(entry[4][0]) for entry in socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)}
    except (OSError, UnicodeError):
        return set()


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(text.replace("[", "[[]").replace("?", "[?]")))


def _network(text: str) -> _Network | None:
    try:
        return ipaddress.ip_network(text.replace("[", "").replace("]", ""), strict=False)
    except ValueError:
        return None
