"""Each event is logged once and in order, wherever the writer dies."""

import errno
import os
import random
import re

import pytest

from kuntur.errors import KunturError
from kuntur.eventlog.event import RELEASED, Event
from kuntur.eventlog.text import as_text
from kuntur.eventlog.writer import Group, Piece, append_group


class Killed(BaseException):
    pass


class Disk:
    """Lets a number of bytes be written, in any file, and then fails."""

    def __init__(self, monkeypatch):
        self.room = self.error = self.only = None
        self.calls = []
        write, sync = os.write, os.fdatasync

        def limited(file, data):
            name = os.path.basename(os.readlink(f"/proc/self/fd/{file}"))
            self.calls.append(("write", name))
            if self.room is None or self.only not in (None, name):
                return write(file, data)
            if not self.room:
                raise self.error
            written = write(file, data[: self.room])
            self.room -= written
            return written

        def noted(file):
            self.calls.append(("sync", os.path.basename(os.readlink(f"/proc/self/fd/{file}"))))
            sync(file)

        monkeypatch.setattr(os, "write", limited)
        monkeypatch.setattr(os, "fdatasync", noted)

    def fail_after(self, room, error, only=None):
        self.room, self.error, self.only = room, error, only


@pytest.fixture
def disk(monkeypatch):
    return Disk(monkeypatch)


def piece(serial, log):
    return Piece((serial, 0), str(log), [Event(RELEASED, serial, 0, 0, {"Reason": "r"}, count=2)])


def text(*pieces):
    return b"".join(entry for each in pieces for entry in as_text(each.events[0]))


def append(folder, *pieces, seen=None, held_back=()):
    return append_group(Group(str(folder), list(pieces), seen or pieces[-1].mark, list(map(str, held_back))))


def test_the_journal_is_synced_before_the_log_is_written_and_the_log_before_the_answer(tmp_path, disk):
    assert append(tmp_path, piece(1, tmp_path / "log")) == {}
    assert disk.calls == [("write", "journal.1"), ("sync", "journal.1"), ("write", "log"), ("sync", "log")]


def test_a_log_torn_at_any_byte_is_completed(tmp_path, disk):
    log = tmp_path / "log"
    pieces = [piece(serial, log) for serial in range(100, 100 + len(text(piece(100, log))))]
    for room, each in enumerate(pieces):
        disk.fail_after(room, Killed(), only="log")
        with pytest.raises(Killed):
            append(tmp_path, each)
        disk.room = None
        append(tmp_path, each)
    assert log.read_bytes() == text(*pieces)


@pytest.mark.parametrize("seed", range(12))
def test_kills_full_disks_repeats_and_regrouping_leave_each_log_exact(tmp_path, disk, seed):
    chance = random.Random(seed)
    logs = [tmp_path / name for name in "abc"]
    everything = [piece(serial, chance.choice(logs)) for serial in range(1, 41)]
    outbox = list(everything)
    while outbox:
        # A new access point is sent all that the manager has not forgotten.
        unsent, stuck, seen = list(outbox), [], (0, 0)
        while unsent or stuck:
            count = chance.randint(1, 4)
            stuck_paths = {each.path for each in stuck}
            fresh, unsent = unsent[:count], unsent[count:]
            seen = max([seen, *(each.mark for each in fresh)])
            stuck += [each for each in fresh if each.path in stuck_paths]
            retried = chance.randint(0, len(stuck))
            batch = [each for each in fresh if each.path not in stuck_paths] + stuck[:retried]
            stuck = stuck[retried:]
            disk.fail_after(
                *chance.choice(
                    [
                        (None, None),
                        (chance.randint(0, 900), Killed()),
                        (chance.randint(0, 200), OSError(errno.ENOSPC, "full"), chance.choice("abc")),
                    ]
                )
            )
            try:
                failures = append(tmp_path, *batch, seen=seen, held_back={each.path for each in stuck})
            except Killed:
                break
            stuck = [each for each in batch if each.path in failures] + stuck
            outbox = [e for e in outbox if e not in batch or e.path in failures or chance.random() < 0.3]
    assert [log.read_bytes() for log in logs] == [text(*(e for e in everything if e.path == str(log))) for log in logs]


@pytest.mark.parametrize("spoil", [os.unlink, lambda log: os.truncate(log, 0)])
def test_a_log_that_its_owner_empties_gets_only_the_events_not_yet_written(tmp_path, disk, spoil):
    log = tmp_path / "log"
    first, second, third = (piece(serial, log) for serial in (1, 2, 3))
    append(tmp_path, first)
    spoil(log)
    append(tmp_path, first, second)
    assert log.read_bytes() == text(second)
    disk.fail_after(10, Killed(), only="log")
    with pytest.raises(Killed):
        append(tmp_path, third)
    disk.room = None
    spoil(log)
    append(tmp_path, first, second, third)
    assert log.read_bytes() == text(third)


def test_what_another_writer_appends_during_a_crash_is_kept_and_doubles_nothing(tmp_path, disk):
    log = tmp_path / "log"
    ours, theirs = piece(1, log), text(piece(77, log))
    half = len(text(ours)) // 2
    disk.fail_after(half, Killed(), only="log")
    with pytest.raises(Killed):
        append(tmp_path, ours)
    disk.room = None
    log.write_bytes(log.read_bytes() + theirs)
    append(tmp_path, ours)
    assert log.read_bytes() == text(ours)[:half] + theirs + text(ours)[half:]


def test_an_unwritable_log_fails_alone_and_a_pipe_does_not_block(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    paths = [tmp_path / "no/log", tmp_path / "pipe", "nul\0", "/dev/null", tmp_path / "good"]
    failures = append(tmp_path, *(piece(serial, path) for serial, path in enumerate(paths, 1)))
    assert failures == {str(paths[0]): errno.ENOENT, str(paths[1]): errno.ENXIO, "nul\0": errno.EINVAL}
    assert (tmp_path / "good").read_bytes() == text(piece(5, ""))


def test_the_journal_does_not_grow_with_the_number_of_logs(tmp_path):
    append(tmp_path, piece(1, tmp_path / "missing/log"))
    for serial in range(2, 40):
        append(tmp_path, piece(serial, tmp_path / f"log{serial}"))
    newest = max((tmp_path / f"journal.{number}").read_bytes() for number in (0, 1))
    assert newest[20 : 20 + int.from_bytes(newest[10:14])].count(os.fsencode(tmp_path)) == 1


def test_a_journal_from_a_later_version_is_refused(tmp_path):
    (tmp_path / "journal.0").write_bytes(b"\0\2" + bytes(30))
    with pytest.raises(KunturError, match="version 2"):
        append(tmp_path, piece(1, tmp_path / "log"))


def test_an_event_that_cannot_be_rendered_does_not_stop_those_after_it(tmp_path):
    odd = Piece((1, 0), str(tmp_path / "log"), [Event(99, 1, 0, 0, {}), Event(RELEASED, 1, 0, 1e300, {})])
    assert append(tmp_path, odd, piece(2, tmp_path / "log")) == {}
    assert re.findall(r"(?m)^\d+", (tmp_path / "log").read_text()) == ["008", "008", "013", "013"]
