"""What differs between Open MPI and MPICH: how to know which a program uses, and how to start it."""

import ipaddress
import os
import re
import shutil
import subprocess
from typing import NamedTuple

from kuntur.errors import KunturError


class _Flavour(NamedTuple):
    title: str
    library: str
    """A pattern for what ldd lists."""
    banner: str
    """A pattern for the launcher's --version."""
    launchers: tuple[str, ...]
    """A loaded module's comes before Debian's."""


FLAVOURS = {
    "openmpi": _Flavour("Open MPI", r"libopen-pal\b", "Open MPI|OpenRTE", ("mpirun", "mpirun.openmpi")),
    "mpich": _Flavour("MPICH", r"libmpich\b|libmpi\.so\.12\b", "HYDRA", ("mpiexec", "mpiexec.mpich", "mpiexec.hydra")),
}
MPI_VARIABLE = re.compile(r"(OMPI|OPAL|ORTE|PRTE|PMIX|PMI|MPIR?|MPICH|HYDRA)_")
"""The variables that a launcher gives to a rank."""


class Launcher(NamedTuple):
    flavour: str
    path: str

    def command(self, folder: str, hosts: dict[str, int], address: str, is_alone: bool) -> list[str]:
        """All but the program. `hosts` has the ranks of each made-up name; `folder` has the `agent` for them."""
        is_mpich, ranks = self.flavour == "mpich", str(sum(hosts.values()))
        with open(hostfile := f"{folder}/hosts", "w") as file:
            file.writelines(f"{host}{':' if is_mpich else ' slots='}{count}\n" for host, count in hosts.items())
        if is_mpich:
            starting = ["-launcher", "rsh", "-launcher-exec", f"{folder}/agent", "-rmk", "user", "-pmi-port"]
            reached = ["-localhost", "127.0.0.1" if is_alone else address]
            return [self.path, *starting, *reached, "-genvnone", "-wdir", "/", "-f", hostfile, "-n", ranks]
        settings = {
            "plm": "rsh",
            "ras": "^slurm,gridengine,tm,lsf",  # The worker may itself be another batch system's job.
            "plm_rsh_agent": f"{folder}/agent",
            "plm_rsh_no_tree_spawn": "1",
            "orte_leave_session_attached": "1",
            "orte_keep_fqdn_hostnames": "1",
            "if_base_do_not_resolve": "1",
        }
        flags = [word for name, value in settings.items() for word in ("--mca", name, value)]
        flags += ["--allow-run-as-root"] * (os.getuid() == 0)
        return [self.path, *flags, "--bind-to", "none", "--wdir", "/", "--hostfile", hostfile, "-n", ranks]

    def defaults(self, addresses: list[str]) -> dict[str, str]:
        """Left alone, Open MPI tries every interface, and hangs on one such as docker0 that each machine has."""
        network = _shared_network(addresses) if self.flavour == "openmpi" else None
        chosen = {name.removeprefix("OMPI_MCA_")[:10] for name in os.environ}
        parts = [part for part in ("oob_tcp_if", "btl_tcp_if") if part not in chosen]
        return {f"OMPI_MCA_{part}_include": network for part in parts} if network else {}


def find_launcher(program: str, flavour: str | None) -> Launcher:
    """For a script, whose library cannot be seen, it is that of the `mpiexec` on PATH."""
    flavour = flavour or _recognise("library", "ldd", program) or _recognise("banner", "mpiexec", "--version")
    if flavour is None:
        raise KunturError(f"{program} is linked to neither Open MPI nor MPICH, and PATH has the mpiexec of neither.")
    for path in filter(None, map(shutil.which, FLAVOURS[flavour].launchers)):
        if _recognise("banner", path, "--version") == flavour:
            return Launcher(flavour, path)
    raise KunturError(f"This machine has no launcher of {FLAVOURS[flavour].title} on the job's PATH.")


def _recognise(field: str, *argv: str) -> str | None:
    if not shutil.which(argv[0]):
        return None
    said = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=False).stdout
    return next((name for name, each in FLAVOURS.items() if re.search(getattr(each, field).encode(), said)), None)


def _shared_network(addresses: list[str]) -> str | None:
    """The IPv4 network of this machine that has all the addresses."""
    if len(addresses) == 1:
        return "127.0.0.0/8"
    import psutil

    for entry in (entry for entries in psutil.net_if_addrs().values() for entry in entries):
        if entry.address == addresses[0] and entry.netmask and ":" not in entry.address:
            network = ipaddress.ip_network(f"{entry.address}/{entry.netmask}", strict=False)
            if all(re.fullmatch(r"[\d.]+", each) and ipaddress.ip_address(each) in network for each in addresses):
                return str(network)
    return None
