"""What a description is turned into jobs with, and what comes out."""

from __future__ import annotations

import os
import pwd
import time

from kuntur.errors import KunturError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

    from kuntur.classad.wire import WireAd
    from kuntur.config import Config


class Context:
    """Who submits, from where and when.

    Without `check_files`, the program, the initial folder and the proxy need not exist. With `dry_run`, what Kuntur
    cannot run is a finding, not an error. With `only_judges`, no command that the file names is started, items that
    are not at hand get a stand-in, and only a sample of the jobs is built.
    """

    def __init__(
        self,
        config: Config,
        owner: str,
        cwd: str,
        environ: Mapping[str, str],
        now: float,
        next_cluster: Callable[[], int],
        check_files: bool = True,
        *,
        dry_run: bool = False,
        only_judges: bool = False,
        allow_crlf_script: bool = False,
        method: int = 0,
    ) -> None:
        self.config = config
        self.owner = owner
        self.cwd = cwd
        self.environ = environ
        self.now = int(now)
        self.next_cluster = next_cluster
        self.check_files = check_files
        self.dry_run = dry_run
        self.only_judges = only_judges
        self.allow_crlf_script = allow_crlf_script
        self.method = method


def this_process() -> tuple[str, str, dict[str, str], float]:
    """The owner, folder, environment and time of a command's own Context.

    The environment is the one that the command was started with: in the C locale Python adds LC_CTYPE to os.environ,
    and getenv would hand that to the job.
    """
    with open("/proc/self/environ", "rb") as file:
        entries = (os.fsdecode(entry).partition("=") for entry in file.read().split(b"\0"))
    environ = {name: value for name, _, value in entries if name}
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        raise KunturError("The current folder has been removed. Change to one that exists.") from None
    return pwd.getpwuid(os.geteuid()).pw_name, folder, environ, time.time()


class ClusterPlan:
    """One cluster: the ad that its jobs share and, lazily and in order of ProcId, what each job has of its own."""

    def __init__(self, cluster: int, ad: WireAd, procs: Iterable[WireAd]) -> None:
        self.cluster = cluster
        self.ad = ad
        self.procs = procs
