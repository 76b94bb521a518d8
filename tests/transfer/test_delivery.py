"""What a sender proposes is written only where the job's ad allows, and only whole."""

import errno
import os
import zlib

import pytest

from kuntur.classad import ClassAd
from kuntur.transfer.delivery import Delivery, output_places
from kuntur.transfer.files import job_files
from kuntur.transfer.records import Checksum, Chunk, Fault, File
from kuntur.transfer.wire import Severed


def file(name, data=b"new"):
    return [File(name, 0o644, len(data)), Chunk(data), Checksum(zlib.crc32(data))]


@pytest.fixture
def iwd(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("old")
    (tmp_path / "iwd/results").mkdir(parents=True)
    (tmp_path / "iwd/results/link").symlink_to(tmp_path / "outside")
    (tmp_path / "iwd/shortcut").symlink_to(tmp_path / "outside/file")
    return tmp_path / "iwd"


def delivery_to(iwd, **attributes):
    return Delivery(output_places(job_files(ClassAd({"Iwd": str(iwd), **attributes}))), "1.0")


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("listed", [{}, {"TransferOutput": "results"}, {"TransferOutput": "results/, x"}])
@pytest.mark.parametrize(
    "name", [b"../outside/file", b"results/../../outside/file", b"ABSOLUTE", b"results/link/file", b"", b".", b"a\0b"]
)
def test_no_name_leads_out_of_the_destination(iwd, listed, name):
    before = contents(iwd.parent)
    with delivery_to(iwd, **listed) as delivery:
        delivery.take(iter(file(name.replace(b"ABSOLUTE", bytes(iwd.parent / "outside/file")))))
        delivery.commit()
    assert (len(delivery.faults), contents(iwd.parent)) == (1, before)


def test_only_what_the_job_lists_is_taken_and_the_rest_still_arrives(iwd):
    with delivery_to(iwd, TransferOutput="deep/wanted") as delivery:
        delivery.take(iter(file(b".profile") + file(b"_condor_stdout") + file(b"wanted")))
        delivery.commit()
    assert [failure.errno for failure in delivery.faults] == [errno.EPERM] * 2
    assert contents(iwd) == {"shortcut": "old", "wanted": "new"}


@pytest.mark.parametrize(("listed", "outside"), [({}, "old"), ({"TransferOutput": "shortcut"}, "new")])
def test_a_link_is_followed_only_if_the_user_named_it(iwd, listed, outside):
    with delivery_to(iwd, **listed) as delivery:
        delivery.take(iter(file(b"shortcut")))
        delivery.commit()
    assert ((iwd / "shortcut").read_text(), contents(iwd.parent / "outside")) == ("new", {"file": outside})


@pytest.mark.parametrize(
    "damaged",
    [
        [File(b"b", 0o644, 3), Chunk(b"new"), Checksum(0)],
        [File(b"b", 0o644, 3), Chunk(b"n")],
        [File(b"b", 0o644, 1), *file(b"b")[1:]],
    ],
)
def test_a_damaged_or_broken_turn_leaves_nothing(iwd, damaged):
    before = contents(iwd)
    with pytest.raises(Severed), delivery_to(iwd) as delivery:
        delivery.take(iter(file(b"a") + damaged))
    assert contents(iwd) == before


def test_a_file_that_the_sender_could_not_finish_keeps_its_old_contents(iwd):
    (iwd / "a").write_text("old")
    with delivery_to(iwd) as delivery:
        delivery.take(iter([*file(b"a")[:2], Fault("bad disk", errno.EIO)]))
        delivery.commit()
    assert (contents(iwd)["a"], delivery.faults) == ("old", [Fault("bad disk", errno.EIO)])


def test_a_repeat_clears_away_what_a_killed_delivery_left(iwd):
    records = [record for number in range(40) for record in file(b"%d" % number)]
    delivery_to(iwd).take(iter(records))
    assert len(os.listdir(iwd)) == 42
    with delivery_to(iwd) as delivery:
        delivery.take(iter(records))
        delivery.commit()
    assert set(os.listdir(iwd)) == {"results", "shortcut", *map(str, range(40))}


def test_remaps_are_read_in_one_pass_however_long_and_with_their_escapes():
    text = "x" * 1_000_000 + r"; a\=b = c\;d=e ;; f=g"
    assert job_files(ClassAd({"TransferOutputRemaps": text})).remaps == {b"a=b": b"c;d=e", b"f": b"g"}
