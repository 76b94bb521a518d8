"""Where a pool's manager is, and where a machine listens, as its config says."""

import fnmatch
import ipaddress

from kuntur.config import Config
from kuntur.errors import InputError, KunturError

DEFAULT_PORT = 9618
LOOPBACK = "127.0.0.1"
EVERY_INTERFACE = "0.0.0.0"

LINK_PATH = "/link"
CALL_PATH = "/call"
VERSION_HEADER = "Kuntur-Protocol"

ADDRESS_FILE = "manager.address"
"""In RUN, on the manager's machine: the host:port at which it listens."""

Address = tuple[str, int]


def parse_address(text: str, default_port: int = DEFAULT_PORT) -> Address:
    """Read host, host:port or [IPv6]:port, alone or in HTCondor's <host:port?parameters>."""
    bare = text.strip().strip("<>").partition("?")[0]
    if bare.startswith("["):
        host, _, port = bare[1:].partition("]")
        port = port.removeprefix(":")
    else:
        host, _, port = bare.partition(":") if bare.count(":") < 2 else (bare, "", "")
    is_host = host.isascii() and all(0 < len(label) < 64 for label in host.removesuffix(".").split("."))
    is_port = not port or (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 2**16)
    if not (is_host and is_port) or set(host) & set("/@ \t\r\n"):
        raise KunturError(f"{text!r} is not a host or a host:port.")
    return host, int(port or default_port)


def show_address(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def manager_addresses(config: Config) -> list[Address]:
    """Each place where the manager may be. A config that names none has it on a free port of this machine."""
    knob = "COLLECTOR_HOST" if config.is_set("COLLECTOR_HOST") else "CONDOR_HOST"
    if not config.is_set(knob):
        return [(LOOPBACK, 0)]
    try:
        addresses = [parse_address(word, config.integer("COLLECTOR_PORT")) for word in config.words(knob)]
    except KunturError as error:
        raise InputError(*config.origin(knob), f"In {knob}, {error}", "Write it as cm.example.org:9618.") from None
    return addresses or [(LOOPBACK, 0)]


def is_loopback(host: str) -> bool:
    return ipaddress.ip_address(host).is_loopback if is_ip(host) else host.lower().partition(".")[0] == "localhost"


def is_ip(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


def listen_host(config: Config) -> str:
    """Loopback, unless the config names an interface or puts the manager at an address that others can dial."""
    interface = _interface(config)
    wants_all = config.boolean("BIND_ALL_INTERFACES")
    if wants_all and config.is_set("BIND_ALL_INTERFACES"):
        return EVERY_INTERFACE
    if interface:
        return interface
    hosts = [host for host, _ in manager_addresses(config)]
    if all(map(is_loopback, hosts)):
        return hosts[0] if is_ip(hosts[0]) else LOOPBACK
    if not wants_all:
        return config.string("IP_ADDRESS")
    return "::" if ":" in hosts[0] else EVERY_INTERFACE


def public_host(config: Config) -> str:
    """What other machines dial to reach this one."""
    listening = listen_host(config)
    own = _interface(config) or config.string("IP_ADDRESS") if listening in (EVERY_INTERFACE, "::") else listening
    return config.string("TCP_FORWARDING_HOST") or own


def _interface(config: Config) -> str:
    """The address that NETWORK_INTERFACE picks, by itself, by a pattern or by its device's name."""
    patterns = config.words("NETWORK_INTERFACE")
    if patterns in ([], ["*"]):
        return ""
    if is_ip(patterns[0]):
        return patterns[0]
    import psutil

    for device, addresses in psutil.net_if_addrs().items():
        for address in (entry.address for entry in addresses if is_ip(entry.address) and "%" not in entry.address):
            if any(fnmatch.fnmatch(device, pattern) or fnmatch.fnmatch(address, pattern) for pattern in patterns):
                return address
    problem = f"NETWORK_INTERFACE = {' '.join(patterns)} matches no interface of this machine."
    raise InputError(*config.origin("NETWORK_INTERFACE"), problem, "Name an address or a device that 'ip addr' shows.")
