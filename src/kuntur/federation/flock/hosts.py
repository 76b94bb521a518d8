"""The pools of FLOCK_TO: which jobs each is offered and when, and how it is dialled."""

import os
from collections.abc import Callable
from typing import NamedTuple

from kuntur.classad import unparse
from kuntur.config import Config
from kuntur.daemon.imports import import_aiohttp
from kuntur.errors import KunturError
from kuntur.job_terms import VANILLA_UNIVERSE
from kuntur.protocol.addresses import Address, parse_address, show_address
from kuntur.protocol.away import Outlet
from kuntur.security.wallet import Held, find_tokens, token_folders

import_aiohttp()
from kuntur.daemon.dialer import Dialer  # noqa: E402


class Host(NamedTuple):
    address: Address
    outlet: Outlet
    rules: tuple[tuple[str, str], ...]
    """The clauses of the outlet's constraint, each with how to say that it keeps a job at home."""


def hosts_of(config: Config) -> dict[str, Host]:
    """By name, in order."""
    patience, increment = max(config.number("FLOCK_PATIENCE"), 0), max(config.integer("FLOCK_INCREMENT"), 1)
    first = max(config.integer("MIN_FLOCK_LEVEL"), increment)
    hosts = {}
    for place, name in enumerate(dict.fromkeys(config.words("FLOCK_TO"))):
        try:
            address = parse_address(name, config.integer("COLLECTOR_PORT"))
        except KunturError as error:
            raise config.mistake("FLOCK_TO", f"In FLOCK_TO, {error}", "Write cm.example.org:9618.") from None
        step = 1 if place < first else 2 + (place - first) // increment
        rules = _rules(config, name, address)
        constraint = " && ".join([f"JobUniverse == {VANILLA_UNIVERSE}", *(f"({clause})" for clause, _ in rules)])
        hosts[name] = Host(address, Outlet(name, constraint, step * patience), rules)
    return hosts


def _rules(config: Config, name: str, address: Address) -> tuple[tuple[str, str], ...]:
    wanted = str(config.expression("FLOCK_REQUIREMENTS") or "true")
    rules = [(wanted, f"FLOCK_REQUIREMENTS is {wanted}.")]
    if not config.boolean("FLOCK_BY_DEFAULT"):
        # The usual port may be written or left out.
        names = {name, show_address(address), *[address[0]] * (address[1] == config.integer("COLLECTOR_PORT"))}
        clause = " || ".join(f"stringListIMember({unparse(each)}, FlockTo)" for each in sorted(names))
        rules.append((clause, f'FLOCK_BY_DEFAULT is false, so it needs +FlockTo = "{name}".'))
    return tuple(rules)


class HostDialer(Dialer):
    def __init__(self, address: Address, config: Callable[[], Config], report: Callable[[str], None]) -> None:
        super().__init__("home", config, report)
        self._address = address

    def _addresses(self) -> list[Address]:
        return [self._address]

    def _tokens(self) -> list[Held]:
        """Each is shown only to the pool that issued it."""
        held, problems = find_tokens(self._config())
        if fitting := [one for kind in ("flock", "") for one in held if one.claims.kind == kind]:
            return fitting
        path = os.path.join(token_folders(self._config())[0], "flock")
        advice = f"This machine has no flocking token. Run 'kuntur token flock' on that manager; save it as {path}."
        raise KunturError(" ".join([advice, *problems]))
