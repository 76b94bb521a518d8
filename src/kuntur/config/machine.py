"""What this machine is. Each fact is found when it is first asked for."""

import os
from functools import cache

_DISTRIBUTIONS = {
    "almalinux": "AlmaLinux",
    "amzn": "AmazonLinux",
    "centos": "CentOS",
    "debian": "Debian",
    "fedora": "Fedora",
    "opensuse-leap": "openSUSE",
    "rhel": "RedHat",
    "rocky": "Rocky",
    "scientific": "SL",
    "sles": "SLES",
    "ubuntu": "Ubuntu",
}


@cache
def qualified_name(host: str) -> str:
    """The name with its domain, if the resolver knows one."""
    import socket

    try:
        canonical = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=socket.AI_CANONNAME)[0][3]
    except (OSError, UnicodeError):
        return host
    return canonical if "." in canonical and not canonical.startswith("localhost") else host


def address(interfaces: list[str], version: int) -> str:
    """The most public address of that IP version on an interface whose name or address fits one of the patterns."""
    import ipaddress
    import socket
    from fnmatch import fnmatchcase

    import psutil

    family = socket.AF_INET if version == 4 else socket.AF_INET6
    found = [
        ipaddress.ip_address(entry.address.partition("%")[0])
        for name, entries in psutil.net_if_addrs().items()
        for entry in entries
        if entry.family == family
        and any(fnmatchcase(name, pattern) or fnmatchcase(entry.address, pattern) for pattern in interfaces or ["*"])
    ]
    return str(min(found, key=lambda ip: (ip.is_loopback, ip.is_link_local, ip.is_private), default=""))


def hardware_threads() -> int:
    return os.cpu_count() or 1


@cache
def physical_cores() -> int:
    import psutil

    return psutil.cpu_count(logical=False) or hardware_threads()


def memory_mib() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20


def architecture() -> str:
    machine = os.uname().machine
    return {"x86_64": "X86_64", "i686": "INTEL", "i386": "INTEL"}.get(machine, machine)


@cache
def distribution() -> tuple[str, str, int, int]:
    """Its short name, its long name, and its major and minor version."""
    import platform

    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return "LINUX", "Unknown", 0, 0
    major, minor, *_ = [int(part) for part in release.get("VERSION_ID", "").split(".") if part.isdigit()] + [0, 0]
    return _DISTRIBUTIONS.get(release["ID"], "LINUX"), release["PRETTY_NAME"], major, minor


def user_name() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())


def home_of(user: str) -> str:
    import pwd

    try:
        return pwd.getpwnam(user).pw_dir
    except KeyError:
        return ""
