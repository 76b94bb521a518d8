"""What the core asks of its shell. A journal record among them is written before anything else is done."""

from __future__ import annotations

from msgspec import Struct

from kuntur.dag.board import Run
from kuntur.dag.journal import Mark, Stopped


class Submit(Struct):
    """Answer with `prepared` and then `submitted`, or with `submit_failed`."""

    run: Run


class RunScript(Struct):
    """Answer with `script_ended`."""

    run: Run
    kind: str


class KillScripts(Struct):
    """Their ends are not reported."""


class Remove(Struct):
    clusters: list[int]
    reason: str


class WriteSavePoint(Struct):
    run: Run
    done: list[Run]


class WriteRescue(Struct):
    pass


class Note(Struct):
    """For the logs. `event` is its name in a job state log, if it has one."""

    run: Run
    text: str
    event: str = ""
    subject: str = "-"


class Finish(Struct):
    exit_code: int


Effect = Mark | Stopped | Submit | RunScript | KillScripts | Remove | WriteSavePoint | WriteRescue | Note | Finish
