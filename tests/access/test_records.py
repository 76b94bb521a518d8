"""PER_JOB_HISTORY_DIR, with a probe that takes each record away as soon as it appears."""

import os

import pytest

from kuntur.access.departures import write_records
from kuntur.queue.outbox import Departures


class Killed(BaseException):
    pass


def parcel(serial):
    return Departures(serial, "ap", "me@here", [{"ClusterId": serial, "ProcId": proc, "Owner": "é"} for proc in (0, 1)])


@pytest.mark.parametrize("step", range(1, 19))
def test_each_job_gets_one_whole_record_wherever_the_writer_dies(tmp_path, monkeypatch, step):
    records, taken, steps = tmp_path / "records", [], []

    def fragile(call):
        def wrapper(*arguments):
            steps.append(call)
            if len(steps) == step:
                raise Killed
            return call(*arguments)

        return wrapper

    def probe():
        for path in records.glob("history.*"):
            taken.append((path.name, sorted(path.read_text().splitlines())))
            path.unlink()

    for name in ("fsync", "fdatasync", "rename", "write", "open"):
        monkeypatch.setattr(os, name, fragile(getattr(os, name)))
    with pytest.raises(Killed):
        write_records([parcel(1), parcel(2)], str(records), str(tmp_path))
    monkeypatch.undo()
    for parcels in ([1], [1, 2, 3], [2, 3]):
        probe()
        write_records(list(map(parcel, parcels)), str(records), str(tmp_path))
    probe()
    assert sorted(taken) == [
        (f"history.{cluster}.{proc}", [f"ClusterId = {cluster}", 'Owner = "é"', f"ProcId = {proc}"])
        for cluster in (1, 2, 3)
        for proc in (0, 1)
    ]
    assert not os.listdir(records)
