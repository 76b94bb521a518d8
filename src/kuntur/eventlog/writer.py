"""Appends events to one user's logs, once and in order, whenever it is killed and whatever is sent twice.

A group's text goes into the journal first, with each log's inode and length. Only then is it appended and synced.
Text that the journal still holds at the next call is compared with the log, and what is missing is added.
"""

import errno
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import msgspec

from kuntur.classad.wire import WireAd
from kuntur.durable import sync_folder_if_possible, write_all
from kuntur.eventlog.event import GENERIC, Event
from kuntur.eventlog.journal import Mark, State, Unsettled, open_journal
from kuntur.eventlog.markup import as_xml
from kuntur.eventlog.text import as_text

_MOST_COMPARED_BYTES = 64 * 2**20


class Piece(msgspec.Struct, array_like=True):
    mark: Mark
    path: str
    events: list[Event]
    is_xml: bool = False


class Group(msgspec.Struct, tag=True):
    """Every piece up to `seen` has been reported written, or is in `pieces`, or is for a log in `held_back`."""

    folder: str
    """The journal's."""
    pieces: list[Piece]
    seen: Mark
    held_back: list[str] = []


Failures = dict[str, int]
"""The errno of each log that could not be written. Its pieces must be sent again."""


def append_group(group: Group) -> Failures:
    """Raises OSError if the journal itself cannot be written, and has then appended nothing new."""
    failures: Failures = {}
    with open_journal(group.folder) as journal, ExitStack() as stack:
        state = journal.state
        texts = _new_entries(state, group)
        _mark_laggards(state, group)
        files = {}
        for path, log in state.logs.items():
            if path in texts or (log.entries and path not in group.held_back):
                with _noting(failures, path):
                    files[path] = _prepare(path, log, stack)
                    if path in texts:
                        log.through, log.entries = texts[path]
        _keep_failed(state, group, failures)
        journal.save()
        _append(state, files, failures)
        if any(log.entries for log in state.logs.values()):
            _keep_failed(state, group, failures)
            journal.save()
        else:
            journal.finish()
    return failures


def _new_entries(state: State, group: Group) -> dict[str, tuple[Mark, list[bytes]]]:
    """For each log, the text that the journal has not had before, and how far it reaches."""
    texts: dict[str, tuple[Mark, list[bytes]]] = {}
    for piece in group.pieces:
        log = state.logs.setdefault(piece.path, Unsettled(state.through))
        through, entries = texts.get(piece.path) or (log.through, [])
        if piece.mark > through:
            for event in piece.events:
                entries += _render(event, as_xml if piece.is_xml else as_text)
            texts[piece.path] = piece.mark, entries
        elif log.entries:
            texts[piece.path] = through, entries
    return texts


def _render(event: Event, render: Callable[[Event], list[bytes]]) -> list[bytes]:
    """An event of a later version, or with an impossible time, is noted and does not stop all that follow it."""
    try:
        return render(event)
    except (KeyError, OverflowError, ValueError, OSError) as error:
        note: WireAd = {"Info": f"Event {event.code:03} could not be written here: {error!r}"}
        return render(Event(GENERIC, event.cluster, event.proc, time.time(), note, event.count))


def _mark_laggards(state: State, group: Group) -> None:
    held_back = set(group.held_back)
    for path in held_back:
        state.logs.setdefault(path, Unsettled(state.through))
    # After a restart the pieces come again from the oldest, and more may be on their way for any log.
    is_replay = group.seen < state.through
    for path, log in state.logs.items():
        log.is_lagging = path in held_back or (is_replay and log.through < state.through)
    state.through = max(state.through, group.seen)


def _keep_failed(state: State, group: Group, failures: Failures) -> None:
    """A log that fails stays in the journal, unless nothing more will be sent for it."""
    wanted = {piece.path for piece in group.pieces}
    for path in failures.keys() & state.logs.keys():
        if path in wanted or group.seen < state.through:
            state.logs[path].is_lagging = True
        else:
            del state.logs[path]
    state.logs = {path: log for path, log in state.logs.items() if log.entries or log.is_lagging}


@contextmanager
def _noting(failures: Failures, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        failures[path] = error.errno or errno.EIO
    except ValueError:  # The path has a NUL.
        failures[path] = errno.EINVAL


def _prepare(path: str, log: Unsettled, stack: ExitStack) -> int:
    """Open a log, complete what was interrupted, and note where it ends."""
    file = os.open(path.encode(), os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK | os.O_NOCTTY, 0o664)
    stack.callback(_close, file)
    if log.entries:
        write_all(file, _missing(path, log, os.fstat(file)))
        _sync(file)
        log.entries = []
    status = os.fstat(file)
    log.inode, log.offset = status.st_ino, status.st_size
    return file


def _missing(path: str, log: Unsettled, status: os.stat_result) -> bytes:
    """The part of the entries that is not in the log. Other writers may have appended to it too."""
    found = b""
    if stat.S_ISREG(status.st_mode):
        is_same = status.st_ino == log.inode and status.st_size >= log.offset
        with open(path.encode(), "rb") as file:
            file.seek(log.offset if is_same else 0)
            found = file.read(min(status.st_size, _MOST_COMPARED_BYTES))
    place = 0
    for number, entry in enumerate(log.entries):
        at = found.find(entry, place)
        if at < 0:
            torn = next(size for size in range(len(entry), -1, -1) if found.endswith(entry[:size], place))
            return b"".join(log.entries[number:])[torn:]
        place = at + len(entry)
    return b""


def _append(state: State, files: dict[str, int], failures: Failures) -> None:
    """All are written before any is synced, so that one commit of the file system serves many."""
    logs = {path: log for path, log in state.logs.items() if path in files and log.entries}
    for path, log in logs.items():
        with _noting(failures, path):
            write_all(files[path], b"".join(log.entries))
    for path, log in logs.items():
        if path not in failures:
            with _noting(failures, path):
                _sync(files[path])
                log.entries = []
    for folder in {os.path.dirname(path) for path, log in logs.items() if not log.offset}:
        sync_folder_if_possible(folder.encode())


def _sync(file: int) -> None:
    try:
        os.fdatasync(file)
    except OSError as error:
        if error.errno != errno.EINVAL:  # As for /dev/null, which has nothing to sync.
            raise


def _close(file: int) -> None:
    with suppress(OSError):  # NFS repeats here a failure that the write or the sync has reported.
        os.close(file)
