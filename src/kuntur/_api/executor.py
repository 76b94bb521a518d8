"""Functions as jobs."""

import concurrent.futures
import logging
import os
import pickle
import shutil
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import cloudpickle

from kuntur._api.ads import JobId
from kuntur._api.pool import Pool
from kuntur._api.submitting import Commands
from kuntur.errors import KunturError
from kuntur.eventlog.event import ABORTED, HELD, TERMINATED
from kuntur.eventlog.reader import EventLogReader, LoggedEvent
from kuntur.queue.codes import SUBMITTED_ON_HOLD, USER_REQUEST

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_RUNNER = "_kuntur_runner.py"
_FILES_OF_A_CALL = ("call", "result", "out", "err")
_OWN_COMMANDS = frozenset(
    {"executable", "transfer_executable", "shell", "arguments", "args", "initialdir", "initial_dir", "log", "output"}
    | {"error", "should_transfer_files", "transfer_output_files", "transfer_output_remaps", "output_destination"}
)
_log = logging.getLogger("kuntur")


class JobError(KunturError):
    """A call gave no result, because its job was held, removed or killed."""

    def __init__(self, job: JobId, what: str) -> None:
        super().__init__(job, what)
        self.job = job

    def __str__(self) -> str:
        return "Job {} {}".format(*self.args)


class _JobTraceback(Exception):
    """Stands as the cause of an exception that a job raised, to show where that was."""


class Executor(concurrent.futures.Executor):
    """Runs each call as a job, with the submit commands in `commands`, in the interpreter at the path `python`.

    A future can be cancelled until it is done, which removes its job. So `running()` is never true.
    """

    def __init__(
        self, commands: Commands | None = None, *, pool: Pool | None = None, python: str | None = None
    ) -> None:
        if not hasattr(commands or {}, "items"):
            raise TypeError("An Executor takes a mapping of submit commands. The pool decides how many calls run.")
        self._commands = {name.lower() if name.isidentifier() else name: v for name, v in (commands or {}).items()}
        if taken := sorted(_OWN_COMMANDS & self._commands.keys()):
            raise ValueError(f"An Executor sets {', '.join(taken)} itself.")
        self._pool = pool or Pool()
        self._python = python or sys.executable
        self._folder = Path(tempfile.mkdtemp(prefix=".kuntur-calls-", dir=os.getcwd()))
        self._owner = self._folder.stat().st_uid
        self._remove_folder = weakref.finalize(self, _remove_if_ours, self._folder, os.getpid())
        shutil.copy(Path(__file__).with_name("runner.py"), self._folder / _RUNNER)
        (self._folder / "log").touch()
        self._log_offset = 0
        self._numbers = count()
        self._lock = threading.Lock()
        self._calls: dict[JobId, tuple[str, Future[Any]]] = {}
        self._watcher: threading.Thread | None = None
        self._is_shut_down = False

    def submit(
        self, fn: Callable[Arguments, Result], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Result]:
        call = pickle.dumps([os.path.abspath(entry) for entry in sys.path]) + cloudpickle.dumps((fn, args, kwargs))
        future: Future[Result] = Future()
        with self._lock:
            if self._is_shut_down:
                raise RuntimeError("cannot schedule new futures after shutdown")
            name = f"_kuntur_{next(self._numbers)}"
            (self._folder / f"{name}.call").write_bytes(call)
            (job,) = self._pool.submit(self._description(name), folder=self._folder.parent)
            self._calls[job] = name, future
            if self._watcher is None:
                self._watcher = threading.Thread(target=self._watch, name="kuntur.Executor")
                self._watcher.start()
        future.add_done_callback(
            lambda done: self._remove([job], "its future was cancelled") if done.cancelled() else None
        )
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._is_shut_down = True
            calls, watcher = dict(self._calls), self._watcher
        if cancel_futures:
            # The last go first, so that none starts in a slot that an earlier one gives up.
            for _, future in reversed(calls.values()):
                future.cancel()
        if watcher is None:
            self._remove_folder()
        elif wait and watcher is not threading.current_thread():
            watcher.join()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.shutdown(cancel_futures=kind is KeyboardInterrupt)

    def _description(self, name: str) -> Commands:
        here, given = self._folder.name, self._commands.get("transfer_input_files", ())
        inputs = [f"{here}/{_RUNNER}", f"{here}/{name}.call"]
        if isinstance(given, str):
            given = [path.strip() for path in given.split(",") if path.strip()]
        return {
            **self._commands,
            "executable": self._python,
            "transfer_executable": False,
            "arguments": [_RUNNER, f"{name}.call", f"{name}.result"],
            "should_transfer_files": "YES",
            "transfer_input_files": [*inputs, *(given if isinstance(given, Sequence) else [str(given)])],
            "transfer_output_files": f"{name}.result",
            "transfer_output_remaps": f'"{name}.result = {here}/{name}.result"',
            "output": f"{here}/{name}.out",
            "error": f"{here}/{name}.err",
            "log": f"{here}/log",
        }

    def _watch(self) -> None:
        """The thread lives only while there are calls, so Python waits for those at exit and for nothing else."""
        try:
            with EventLogReader(str(self._folder / "log"), self._log_offset) as log:
                while not self._retires():
                    log.wait()
                    for event in log.events():
                        self._log_offset = event.end
                        self._hear(event)
                    os.stat(log.path)
        except (OSError, KunturError) as error:
            self._give_up(error)

    def _retires(self) -> bool:
        with self._lock:
            if self._calls:
                return False
            self._watcher = None
            if self._is_shut_down:
                self._remove_folder()
            return True

    def _give_up(self, error: Exception) -> None:
        with self._lock:
            calls, self._calls, self._watcher, self._is_shut_down = self._calls, {}, None, True
        for job, (_, future) in calls.items():
            if future.set_running_or_notify_cancel():
                future.set_exception(JobError(job, f"can no longer be followed: {error}"))
        self._remove(list(calls), "its Executor has lost its files")

    def _remove(self, jobs: list[JobId], reason: str) -> None:
        try:
            self._pool.remove(jobs, reason=reason)
        except KunturError as error:
            _log.warning("Could not remove %s, though %s: %s", " ".join(map(str, jobs)), reason, error)

    def _hear(self, event: LoggedEvent) -> None:
        job = JobId(event.cluster, event.proc)
        is_stuck = event.code == HELD and not self._may_be_released(event)
        with self._lock:
            if job not in self._calls or not (is_stuck or event.code in (TERMINATED, ABORTED)):
                return
            name, future = self._calls[job]
        if is_stuck:
            self._remove([job], "its future has failed")
        self._pass_on_output(name)
        with self._lock:
            del self._calls[job]
        if future.set_running_or_notify_cancel():
            try:
                result = self._result(job, name, event)
            except BaseException as error:
                future.set_exception(error)
            else:
                future.set_result(result)
        for suffix in _FILES_OF_A_CALL:
            (self._folder / f"{name}.{suffix}").unlink(missing_ok=True)

    def _may_be_released(self, event: LoggedEvent) -> bool:
        return event.hold_code in (USER_REQUEST, SUBMITTED_ON_HOLD) or "periodic_release" in self._commands

    def _pass_on_output(self, name: str) -> None:
        for suffix, stream in (("out", sys.stdout), ("err", sys.stderr)):
            # A job that never ran has no such file, and a stream may be closed or unable to encode the text.
            with suppress(OSError, ValueError), open(self._folder / f"{name}.{suffix}", errors="replace") as file:
                shutil.copyfileobj(file, stream)

    def _result(self, job: JobId, name: str, event: LoggedEvent) -> object:
        if event.code != TERMINATED:
            raise JobError(job, f"was {'held' if event.code == HELD else 'removed'}: {event.reason}")
        if event.signal is not None:
            raise JobError(job, f"was killed by signal {event.signal}.")
        with open(os.open(self._folder / f"{name}.result", os.O_RDONLY | os.O_NOFOLLOW), "rb") as file:
            found = os.fstat(file.fileno())
            # Whoever can write to the working directory can put a folder of their own in the place of ours.
            if found.st_uid != self._owner:
                raise JobError(job, "has a result file that is another user's. Reading it could run their code.")
            if not found.st_size:
                raise JobError(job, f"exited with status {event.exit_code} before its call returned.")
            trace = pickle.load(file)
            try:
                outcome = pickle.load(file)
            except Exception as error:
                raise error from _JobTraceback(f"in job {job}\n{trace}") if trace else None
        if trace:
            raise outcome from _JobTraceback(f"in job {job}\n{trace}")
        return outcome


def _remove_if_ours(folder: Path, pid: int) -> None:
    """A forked child inherits the duty, and must leave the folder to its parent."""
    if os.getpid() == pid:
        shutil.rmtree(folder, ignore_errors=True)
