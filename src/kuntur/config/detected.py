"""The macros that describe this machine and this process."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from kuntur.config import machine
from kuntur.version import HTCONDOR_VERSION

if TYPE_CHECKING:
    from kuntur.config.settings import Config

# A batch system that runs a worker as one of its own jobs says in these how many cores it may use.
CPU_LIMIT_VARIABLES = ("OMP_THREAD_LIMIT", "SLURM_CPUS_ON_NODE")


def _host(config: Config) -> str:
    return config.get("NETWORK_HOSTNAME") or os.uname().nodename


def _full_hostname(config: Config) -> str:
    host = _host(config)
    if "." not in host and not config.is_set("NETWORK_HOSTNAME") and not config.boolean("NO_DNS"):
        host = machine.qualified_name(host)
    domain = config.string("DEFAULT_DOMAIN_NAME").lstrip(".")
    return f"{host}.{domain}" if domain and "." not in host else host


def _address(config: Config, version: int) -> str:
    return machine.address(config.words("NETWORK_INTERFACE") if config.is_set("NETWORK_INTERFACE") else [], version)


def _cpus(config: Config) -> int:
    return machine.hardware_threads() if config.boolean("COUNT_HYPERTHREAD_CPUS") else machine.physical_cores()


def _cpus_limit(config: Config) -> int:
    limits = (config.environ.get(name, "") for name in CPU_LIMIT_VARIABLES)
    return min([config.integer("DETECTED_CPUS"), *(int(text) for text in limits if text.isdecimal() and int(text))])


def _is(subsystem: str) -> Callable[[Config], object]:
    return lambda config: str(config.subsystem == subsystem).lower()


_FACTS: dict[str, Callable[[Config], object]] = {
    "HOSTNAME": lambda config: _host(config).partition(".")[0],
    "FULL_HOSTNAME": _full_hostname,
    "IP_ADDRESS": lambda config: _address(config, 4) or _address(config, 6),
    "IPV4_ADDRESS": lambda config: _address(config, 4),
    "IPV6_ADDRESS": lambda config: _address(config, 6),
    "IP_ADDRESS_IS_IPV6": lambda config: str(not _address(config, 4)).lower(),
    "DETECTED_CORES": lambda _: machine.hardware_threads(),
    "DETECTED_PHYSICAL_CPUS": lambda _: machine.physical_cores(),
    "DETECTED_CPUS": _cpus,
    "DETECTED_CPUS_LIMIT": _cpus_limit,
    "DETECTED_MEMORY": lambda _: machine.memory_mib(),
    "ARCH": lambda _: machine.architecture(),
    "OPSYS": lambda _: "LINUX",
    "OPSYSLEGACY": lambda _: "LINUX",
    "OPSYSNAME": lambda _: machine.distribution()[0],
    "OPSYSSHORTNAME": lambda _: machine.distribution()[0],
    "OPSYSLONGNAME": lambda _: machine.distribution()[1],
    "OPSYSMAJORVER": lambda _: machine.distribution()[2],
    "OPSYSVER": lambda _: machine.distribution()[2] * 100 + machine.distribution()[3],
    "OPSYSANDVER": lambda _: f"{machine.distribution()[0]}{machine.distribution()[2]}",
    "UNAME_ARCH": lambda _: os.uname().machine,
    "UNAME_OPSYS": lambda _: "LINUX",
    "UTSNAME_SYSNAME": lambda _: os.uname().sysname,
    "UTSNAME_NODENAME": lambda _: os.uname().nodename,
    "UTSNAME_RELEASE": lambda _: os.uname().release,
    "UTSNAME_VERSION": lambda _: os.uname().version,
    "UTSNAME_MACHINE": lambda _: os.uname().machine,
    "USERNAME": lambda _: machine.user_name(),
    "REAL_UID": lambda _: os.getuid(),
    "REAL_GID": lambda _: os.getgid(),
    "PID": lambda _: os.getpid(),
    "PPID": lambda _: os.getppid(),
    "TILDE": lambda _: machine.home_of("condor"),
    "CondorIsAdmin": lambda _: str(os.getuid() == 0).lower(),
    "IsWindows": lambda _: "false",
    "PYTHON3": lambda _: sys.executable,
    "CONDOR_VERSION": lambda _: HTCONDOR_VERSION,
    "SUBSYSTEM": lambda config: config.subsystem,
    "LOCALNAME": lambda config: config.local_name or config.subsystem,
    **{
        f"Is{role}": _is(role.upper())
        for role in ("Master", "Collector", "Negotiator", "Schedd", "Shadow", "Startd", "Starter", "Submit", "Tool")
    },
}

DETECTED = {name.lower(): (name, fact) for name, fact in _FACTS.items()}

FIXED = (
    "hostname",
    "full_hostname",
    "ip_address",
    "detected_cpus",
    "subsystem",
    "localname",
    "username",
    "real_uid",
    "real_gid",
    "pid",
    "ppid",
)
"""A config can refer to these, but its own values for them last only while it is being read."""
