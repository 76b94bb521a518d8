"""condor_chirp: from inside a job, reach its ad, its log and its owner's files on the access point."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.own_worker import OwnWorker
from kuntur.errors import KunturError
from kuntur.protocol.inside import FileOrder, GetAttribute, LogText, ReachFiles, SetAttribute
from kuntur.transfer import wire
from kuntur.transfer.records import CHUNK_BYTES, Chunk, Fault, Talk
from kuntur.transfer.wire import Severed

_ACTIONS = {
    "get_job_attr": "NAME",
    "get_job_attr_delayed": "NAME",
    "set_job_attr": "NAME EXPRESSION",
    "set_job_attr_delayed": "NAME EXPRESSION",
    "ulog": "TEXT",
    "fetch": "REMOTE LOCAL",
    "put": "LOCAL REMOTE",
    "remove": "REMOTE",
}
_PATIENCE = 60.0

COMMAND = Command(
    "condor_chirp",
    "From inside a job, read or set its attributes, add to its log, or move files. A LOCAL of - is standard I/O.",
    "\n       condor_chirp ".join(f"{action} {words}" for action, words in _ACTIONS.items()),
    [
        Option("mode", "After put: w write, a append, t truncate, c create, x only if new; cwt by default", "LETTERS"),
        Option("perm", "After put: the permissions of a new file, in octal; 777 less the umask by default", "MODE"),
    ],
    "condor_chirp set_job_attr_delayed ChirpStep 42",
    words_end_flags=True,
)


def main() -> int:
    return COMMAND.run(_action)


def _action(arguments: Arguments) -> int:
    action, *words = arguments.words or [""]
    if action not in _ACTIONS:
        raise UsageError(f"Kuntur's condor_chirp has no command {action!r}. It has: {', '.join(_ACTIONS)}.")
    if action == "put":
        arguments = COMMAND.parse(words)
        words = arguments.words
    if len(words) != len(_ACTIONS[action].split()):
        raise UsageError(f"Write: condor_chirp {action} {_ACTIONS[action]}")
    worker, is_delayed = OwnWorker(COMMAND.name, _PATIENCE), action.endswith("_delayed")
    if action.startswith("get"):
        print(worker.call(GetAttribute(_text(words[0]), is_delayed)).text)
    elif action.startswith("set"):
        _set(worker, _text(words[0]), _text(words[1]), is_delayed)
    elif action == "ulog":
        worker.call(LogText(_text(words[0])))
    elif action == "fetch":
        _fetch(worker, *words)
    elif action == "put":
        _put(worker, words[0], _put_order(arguments, words[1]))
    else:
        list(_exchange(worker, FileOrder("remove", os.fsencode(words[0]))))
    return 0


def _text(word: str) -> str:
    return os.fsencode(word).decode(errors="replace")


def _set(worker: OwnWorker, name: str, text: str, is_delayed: bool) -> None:
    from kuntur.classad import ClassAd, ParseError, parse

    try:
        (value,) = ClassAd({name: parse(text)}).to_wire().values()
    except ParseError as error:
        raise UsageError(f"The value is not an expression: {error} Put a string in double quotes.") from None
    worker.call(SetAttribute(name, value, is_delayed))


def _put_order(arguments: Arguments, remote: str) -> FileOrder:
    mode, permissions = arguments.value("mode") or "cwt", arguments.value("perm") or "777"
    if mode.strip("actwxr"):
        raise UsageError(f"-mode takes the letters a, c, t, w and x, not {mode!r}.")
    if permissions.strip("01234567") or int(permissions, 8) > 0o777:
        raise UsageError(f"-perm takes permissions in octal, such as 640, not {permissions!r}.")
    return FileOrder("put", os.fsencode(remote), mode, int(permissions, 8))


def _put(worker: OwnWorker, local: str, order: FileOrder) -> None:
    with open(sys.stdin.fileno() if local == "-" else local, "rb") as file:
        list(_exchange(worker, order, iter(lambda: file.read(CHUNK_BYTES), b"")))


def _fetch(worker: OwnWorker, remote: str, local: str) -> None:
    """The local file is left alone if the remote one cannot be opened."""
    chunks = _exchange(worker, FileOrder("fetch", os.fsencode(remote)))
    first = next(chunks, b"")
    with ExitStack() as stack:
        file = sys.stdout.buffer if local == "-" else stack.enter_context(open(local, "wb"))
        file.write(first)
        file.writelines(chunks)


def _exchange(worker: OwnWorker, order: FileOrder, contents: Iterable[bytes] = ()) -> Iterator[bytes]:
    with worker.open(ReachFiles()) as (_, line):
        talk = Talk(line)
        with suppress(Severed):  # What is left to read says why.
            talk.put(Chunk(wire.encode(order)))
            for data in contents:
                talk.put(Chunk(data))
            talk.over()
        try:
            for record in talk.listen():
                if isinstance(record, Fault):
                    raise KunturError(record.reason)
                if isinstance(record, Chunk):
                    yield record.data
        except Severed as error:
            raise KunturError(f"The {order.action} was cut short: {error}.") from None
