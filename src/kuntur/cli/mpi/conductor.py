"""Node 0's part: gather the nodes, run MPI's launcher, and hand each machine its daemon's command."""

import ipaddress
import os
import subprocess
from functools import partial

import msgspec

from kuntur.cli.mpi.launchers import Launcher
from kuntur.cli.mpi.node import Node
from kuntur.cli.mpi.notes import Duty, Hello
from kuntur.cli.mpi.ranks import STAND_IN
from kuntur.errors import KunturError
from kuntur.exit_status import shell_status

# The launcher runs this in place of ssh.
_AGENT = '#!/bin/sh\nhost=$1\nshift\nprintf %s "$*" > "${0%/*}/$host"\n'
_ABORT_SECONDS = 5.0
"""A daemon also fails when a rank aborts. The launcher has this long to say so itself."""


class Conductor:
    def __init__(self, node: Node, own: Hello) -> None:
        self._node = node
        self._hellos = {0: own}

    def run(self, launcher: Launcher) -> int:
        node = self._node
        node.beside(partial(self._conduct, launcher))
        status = 1
        try:
            status = node.result()
        finally:
            if node.count > 1 and not node.is_stopped:
                self._dismiss(status)
        return status

    def _conduct(self, launcher: Launcher) -> int:
        self._gather()
        node, hosts = self._node, self._hosts()
        with open(f"{node.folder}/agent", "w", opener=partial(os.open, mode=0o700)) as file:
            file.write(_AGENT)
        for host in hosts:
            os.mkfifo(f"{node.folder}/{host}", 0o600)
        counts = {host: len(self._ranks(nodes)) for host, nodes in hosts.items()}
        addresses = [self._hellos[nodes[0]].address for nodes in hosts.values()]
        argv = launcher.command(node.folder, counts, addresses[0], is_alone=len(hosts) == 1)
        running = node.start([*argv, "/bin/sh", "-c", STAND_IN], launcher.defaults(addresses))
        node.beside(partial(self._hand_out, hosts, running))
        if node.count > 1:
            node.beside(partial(self._watch, running))
        status = running.wait()
        return shell_status(status)

    def _gather(self) -> None:
        while missing := set(range(self._node.count)) - self._hellos.keys():
            notes = self._node.board.first("hello", missing)
            if notes.ended:
                raise KunturError(f"Node {notes.ended[0]} ended before the program could start. See its error file.")
            self._hellos |= {number: msgspec.json.decode(text, type=Hello) for number, text in notes.found.items()}

    def _hosts(self) -> dict[str, list[int]]:
        """The nodes of each machine, under an address that is no machine's: none is local, and none is looked up."""
        machines: dict[str, list[int]] = {}
        for number, hello in sorted(self._hellos.items()):
            machines.setdefault(hello.machine, []).append(number)
        return {str(ipaddress.IPv4Address(index)): nodes for index, nodes in enumerate(machines.values(), 1)}

    def _ranks(self, nodes: list[int]) -> list[str]:
        return [folder for number in nodes for folder in self._hellos[number].ranks]

    def _hand_out(self, hosts: dict[str, list[int]], running: subprocess.Popen[bytes]) -> None:
        node, first_rank = self._node, 0
        for host, nodes in hosts.items():
            with open(f"{node.folder}/{host}") as call:
                duty = Duty(call.read(), first_rank, self._ranks(nodes))
            first_rank += len(duty.ranks)
            if nodes[0]:
                node.board.post(f"duty{nodes[0]}", duty)
            else:
                node.beside(partial(self._do_duty, duty, running))

    def _do_duty(self, duty: Duty, running: subprocess.Popen[bytes]) -> None:
        if self._node.do_duty(duty):
            self._abort(running, "MPI's daemon failed on node 0")

    def _watch(self, running: subprocess.Popen[bytes]) -> None:
        notes = self._node.board.first("failed", range(1, self._node.count))
        number = min([*notes.found, *notes.ended])
        place = f"node {number}, in {self._hellos[number].slot}"
        self._abort(
            running, f"MPI's daemon failed on {place}" if number in notes.found else f"The job has lost {place}"
        )

    def _abort(self, running: subprocess.Popen[bytes], reason: str) -> None:
        try:
            running.wait(_ABORT_SECONDS)
        except subprocess.TimeoutExpired:
            raise KunturError(f"{reason}. See that node's error file.") from None

    def _dismiss(self, status: int) -> None:
        """The end of node 0 would stop the others, so it waits until they have returned their files."""
        board = self._node.board
        board.post("over", status)
        waited = {number for number, hello in self._hellos.items() if number and hello.is_whole_job}
        while waited:
            waited -= set(board.first("never", waited).ended)
