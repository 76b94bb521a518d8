"""Runs the PRE, POST and HOLD scripts of nodes."""

from __future__ import annotations

import os
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import IO, TYPE_CHECKING, NamedTuple

from kuntur.dag import board as states
from kuntur.dag.board import Board, Run
from kuntur.dag.joblist import REMOVED
from kuntur.dag.model import PRE, Script

if TYPE_CHECKING:
    import subprocess

_CANNOT_START = 127
_TAIL_BYTES, _TAIL_LINES = 1024, 8


def command_line(run: Run, kind: str, script: Script, board: Board, dag_id: int) -> list[str]:
    """A macro counts only as a word by itself."""
    macros: dict[str, object] = {
        "$JOB": run.node.name,
        "$NODE": run.node.name,
        "$RETRY": run.retry,
        "$MAX_RETRIES": run.node.retries[0],
        "$DAGID": dag_id,
        "$DAG_STATUS": board.status,
        "$NODE_COUNT": board.total,
        "$QUEUED_COUNT": board.counts[states.SUBMITTED],
        "$DONE_COUNT": board.counts[states.DONE],
        "$FAILED_COUNT": board.counts[states.FAILED],
        "$FUTILE_COUNT": board.counts[states.FUTILE],
    }
    if kind != PRE:
        macros |= _job_macros(run)
    return [script.words[0], *(str(macros.get(word.upper(), word)) for word in script.words[1:])]


def _job_macros(run: Run) -> dict[str, object]:
    cluster, size, ends = (run.jobs.cluster, run.jobs.size, run.jobs.ends) if run.jobs else (-1, 0, {})
    codes = sorted(Counter(status for status in ends.values() if status != REMOVED).items())
    in_order = (ends.get(proc, REMOVED) for proc in range(size))
    return {
        "$CLUSTERID": cluster,
        "$JOBID": f"{cluster}.{size - 1}",
        "$JOB_COUNT": size,
        "$JOB_ABORT_COUNT": sum(status == REMOVED for status in ends.values()),
        "$RETURN": run.status,
        "$SUCCESS": not run.status,
        "$PRE_SCRIPT_RETURN": run.pre_status,
        "$EXIT_CODES": ",".join(str(code) for code, _ in codes),
        "$EXIT_CODE_COUNTS": ",".join(f"{code}:{jobs}" for code, jobs in codes),
        "$EXIT_CODE_LIST": ",".join("" if status == REMOVED else str(status) for status in in_order),
    }


class Ended(NamedTuple):
    run: Run
    kind: str
    status: int
    said: str


class _Process(NamedTuple):
    run: Run
    kind: str
    script: Script
    process: subprocess.Popen[bytes]
    output: IO[bytes]


class Scripts:
    def __init__(self, board: Board, dag_id: int, environ: Mapping[str, str]) -> None:
        self._board = board
        self._dag_id = dag_id
        self._environ = environ
        self._processes: list[_Process] = []

    def start(self, run: Run, kind: str) -> Ended | None:
        """Returns its end if it cannot start."""
        # Most DAGs have no script, and these would slow their start.
        import subprocess
        import tempfile

        script = run.node.script(kind)
        assert script
        argv = command_line(run, kind, script, self._board, self._dag_id)
        output = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            process = subprocess.Popen(
                argv,
                executable=os.path.join(os.getcwd(), run.node.folder, argv[0]),
                cwd=run.node.folder or None,
                env=self._environ,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL if script.debug_stream == "STDERR" else output,
                stderr=subprocess.DEVNULL if script.debug_stream == "STDOUT" else output,
            )
        except OSError as error:
            output.close()
            return Ended(run, kind, _CANNOT_START, f"{argv[0]} cannot start: {error.strerror}.")
        self._processes.append(_Process(run, kind, script, process, output))
        return None

    def ended(self) -> Iterator[Ended]:
        for each in [each for each in self._processes if each.process.poll() is not None]:
            self._processes.remove(each)
            with each.output:
                said = _tail(each.output) + _keep_output(each)
            yield Ended(each.run, each.kind, each.process.returncode, said)

    def kill(self) -> None:
        for each in self._processes:
            each.process.kill()
            each.process.wait()
            each.output.close()
        self._processes.clear()


def _tail(output: IO[bytes]) -> str:
    output.seek(max(0, output.seek(0, os.SEEK_END) - _TAIL_BYTES))
    return "\n".join(output.read().decode(errors="replace").splitlines()[-_TAIL_LINES:])


def _keep_output(each: _Process) -> str:
    """Returns what went wrong."""
    if not each.script.debug_file:
        return ""
    try:
        with open(os.path.join(each.run.node.folder, each.script.debug_file), "ab") as file:
            file.write(f"*** Node={each.run.node.name} Type={each.kind} Status={each.process.returncode} ".encode())
            file.write(f"Completion={int(time.time())} Cmd='{' '.join(each.script.words)}'\n".encode())
            each.output.seek(0)
            shutil.copyfileobj(each.output, file)
    except OSError as error:
        return f"\nIts output could not be added to {each.script.debug_file}: {error.strerror}."
    return ""
