"""What the nodes of a job tell each other, through the manager. Only they can write or read these notes."""

from collections.abc import Iterable

import msgspec

from kuntur.cli.own_worker import OwnWorker
from kuntur.protocol.inside import AwaitNotes, Notes, PostNote


class Hello(msgspec.Struct):
    """From each node, for node 0."""

    slot: str
    address: str
    machine: str
    """Equal for nodes that see each other's processes, files and shared memory."""
    ranks: list[str]
    """The folder of each."""
    is_whole_job: bool
    """The node ends when its kuntur mpirun does."""


class Duty(msgspec.Struct):
    """From node 0, for the first node of a machine."""

    command: str
    first_rank: int
    ranks: list[str]


class Board:
    """A job may use kuntur mpirun several times, and each `turn` has its own topics."""

    def __init__(self, worker: OwnWorker, turn: int) -> None:
        self._worker = worker
        self._turn = turn

    def post(self, topic: str, note: object) -> None:
        self._worker.call(PostNote(f"{topic}.{self._turn}", msgspec.json.encode(note).decode()))

    def first(self, topic: str, nodes: Iterable[int]) -> Notes:
        """Waits until any of `nodes` has posted or ended."""
        request = AwaitNotes(f"{topic}.{self._turn}", list(nodes))
        while True:
            notes = self._worker.call(request)
            if notes.found or notes.ended:
                return notes
