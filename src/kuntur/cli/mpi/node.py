"""One node's part in a run of an MPI program."""

import itertools
import math
import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from kuntur.cli.mpi.notes import Board, Duty, Hello
from kuntur.cli.mpi.ranks import MAP_VARIABLE, Ranks
from kuntur.cli.own_worker import OwnWorker
from kuntur.errors import KunturError
from kuntur.protocol.inside import Locate

_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT)
_OTHER_SIGNALS = (signal.SIGUSR1, signal.SIGUSR2)
_LAST_WORDS_SECONDS = 2.0
_SEGMENTS = "OMPI_MCA_btl_vader_backing_directory"


class Node:
    def __init__(self) -> None:
        self._worker = OwnWorker("kuntur mpirun", math.inf)  # The job's lease ends the wait.
        self.number = int(os.environ.get("_CONDOR_PROCNO", "0"))
        self.count = int(os.environ.get("_CONDOR_NPROCS", "1"))
        folders = (f"{os.environ['_CONDOR_SCRATCH_DIR']}/_condor_mpi.{turn}" for turn in itertools.count())
        turn, self.folder = next((turn, each) for turn, each in enumerate(folders) if not os.path.exists(each))
        os.mkdir(self.folder, 0o700)
        self.board = Board(self._worker, turn)
        self.is_stopped = False
        self._ranks: Ranks | None = None
        self._children: list[subprocess.Popen[bytes]] = []
        self._results: queue.SimpleQueue[int | Exception] = queue.SimpleQueue()

    def prepare(self, command: list[str], ranks: int | None) -> Hello:
        """Be ready to start this node's ranks: by default, one for each core."""
        place = self._worker.call(Locate())
        ranks = ranks or place.cpus
        threads = [name for name, value in os.environ.items() if "_THREAD" in name and value == str(place.cpus)]
        variables = dict.fromkeys(threads, str(max(1, place.cpus // ranks)))
        variables["MPIR_CVAR_CH3_INTERFACE_HOSTNAME"] = place.address
        # In /dev/shm a killed rank's segment would stay for ever, and those of two workers on one host would clash.
        variables[_SEGMENTS] = os.environ.get(_SEGMENTS, self.folder)
        self._ranks = Ranks(self.folder, command, ranks, variables)
        for number in (*_ENDING_SIGNALS, *_OTHER_SIGNALS):
            signal.signal(number, self._pass_on)
        return Hello(place.slot, place.address, self._machine(), self._ranks.folders, os.getsid(0) == os.getpid())

    def follow(self, hello: Hello) -> int:
        """The part of every node but node 0. Its status is that of the whole program."""
        self.board.post("hello", hello)
        self.beside(self._await_duty)
        self.beside(self._await_end)
        return self.result()

    def beside(self, work: Callable[[], int | None]) -> None:
        """Do `work` in a thread. A status that it returns, or an error that it raises, ends `result`."""

        def run() -> None:
            try:
                if (status := work()) is not None:
                    self._results.put(status)
            except Exception as error:
                self._results.put(error)

        threading.Thread(target=run, daemon=True).start()

    def result(self) -> int:
        try:
            if isinstance(result := self._results.get(), Exception):
                raise result
            return result
        finally:
            if self._ranks:
                if not self.is_stopped:
                    self._ranks.signal(signal.SIGKILL)
                self._ranks.wait()
            for child in self._children:
                child.terminate()

    def start(self, argv: list[str], variables: dict[str, str], stdin: int | None = None) -> subprocess.Popen[bytes]:
        child = subprocess.Popen(argv, stdin=stdin, env={**variables, **os.environ, "TMPDIR": self.folder})
        self._children.append(child)
        return child

    def do_duty(self, duty: Duty) -> int:
        """Run MPI's daemon for this machine, and return its status."""
        os.mkdir(links := f"{self.folder}/links")
        for rank, folder in enumerate(duty.ranks, duty.first_rank):
            os.symlink(folder, f"{links}/{rank}")
        return self.start(["/bin/sh", "-c", duty.command], {MAP_VARIABLE: links}, subprocess.DEVNULL).wait()

    def _await_duty(self) -> None:
        notes = self.board.first(f"duty{self.number}", [0])
        if notes.found and (status := self.do_duty(msgspec.json.decode(notes.found[0], type=Duty))):
            self.board.post("failed", status)

    def _await_end(self) -> int:
        notes = self.board.first("over", [0])
        if not notes.found:
            raise KunturError("Node 0 has ended, and with it the MPI program.")
        return int(notes.found[0])

    def _machine(self) -> str:
        with open("/proc/sys/kernel/random/boot_id") as file:
            boot = file.read().strip()
        spaces = [
            os.stat(path) for path in ("/proc/self/ns/net", "/proc/self/ns/pid", "/proc/self/ns/user", "/dev/shm")
        ]
        return f"{boot} {self._worker.door} {os.getuid()} {[(each.st_dev, each.st_ino) for each in spaces]}"

    def _pass_on(self, number: int, frame: object) -> None:
        """Each node is signalled by its own worker, so the ranks hear of an eviction even if node 0 is lost."""
        assert self._ranks
        self._ranks.signal(number)
        if number in _ENDING_SIGNALS and not self.is_stopped:
            self.is_stopped = True
            self.beside(lambda: self._await_ranks(number))

    def _await_ranks(self, number: int) -> int:
        assert self._ranks
        self._ranks.wait()
        for child in self._children:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_LAST_WORDS_SECONDS)
        print(f"Node {self.number} was stopped by {signal.Signals(number).name}.", file=sys.stderr)
        return 128 + number
