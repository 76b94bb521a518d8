"""What a run has decided, a JSON line at a time. With the nodes' event log, it is all that a restart needs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Literal

import msgspec

from kuntur.durable import sync_folder
from kuntur.errors import InputError

VERSION = 1
_REMEDY = "Start afresh with condor_submit_dag -force, or from a rescue file with -DoRescueFrom."


class Began(msgspec.Struct, tag=True):
    version: int
    job: str
    """Tells a restart of the DAG's job from a new submission."""
    at: float
    start_file: str
    """The rescue or save-point file that the run started from."""
    rescue_number: int
    """That of the rescue file that it is to write."""


class Mark(msgspec.Struct, tag=True, omit_defaults=True, gc=False):
    """How far a node has got. `submitted` is on disk before its cluster is sent to the queue."""

    node: str
    stage: Literal["retrying", "prepared", "submitted", "done", "failed"]
    retry: int = 0
    pre_status: int = -1
    cluster: int = 0
    size: int = 0
    detail: str = ""
    is_inherited: bool = False
    """An earlier submission of the DAG made it."""


class Stopped(msgspec.Struct, tag=True):
    status: int
    exit_code: int
    reason: str


class Finished(msgspec.Struct, tag=True):
    exit_code: int


Record = Began | Mark | Stopped | Finished


class Past:
    """The sum of a journal."""

    def __init__(self) -> None:
        self.began: Began | None = None
        self.marks: dict[str, Mark] = {}
        self.stopped: Stopped | None = None
        self.finished: Finished | None = None
        self.length = 0

    def add(self, record: Record) -> None:
        match record:
            case Mark():
                self.marks[record.node] = record
            case Stopped():
                self.stopped = record
            case Finished():
                self.finished = record
            case Began():
                # A new submission takes over: what failed gets another chance.
                self.began, self.stopped, self.finished = record, None, None
                self.marks = {name: mark for name, mark in self.marks.items() if mark.stage != "failed"}
                for mark in self.marks.values():
                    mark.is_inherited = True

    @property
    def is_unfinished(self) -> bool:
        return self.began is not None and self.finished is None


def read_journal(path: str) -> Past:
    """A last line that a crash cut short is left out."""
    past, decoder = Past(), msgspec.json.Decoder(Record)
    if not os.path.exists(path):
        return past
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n"):
                break
            try:
                record = decoder.decode(line)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise InputError(path, number, f"The DAG's journal is damaged: {error}.", _REMEDY) from None
            if isinstance(record, Began) and record.version != VERSION:
                raise InputError(path, number, f"The journal has format {record.version}, not {VERSION}.", _REMEDY)
            past.add(record)
            past.length += len(line)
    return past


class Journal:
    def __init__(self, path: str, length: int) -> None:
        """Keeps the first `length` bytes."""
        self._file = open(path, "ab")  # noqa: SIM115
        self._file.truncate(length)
        self._encoder = msgspec.json.Encoder()
        sync_folder(os.path.dirname(path) or ".")

    def write(self, records: Sequence[Record], is_durable: bool = False) -> None:
        """They outlast the process at once, and a power cut if `is_durable`."""
        self._file.write(self._encoder.encode_lines(records))
        self._file.flush()
        if is_durable:
            os.fdatasync(self._file.fileno())
