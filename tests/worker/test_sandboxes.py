"""A sandbox that passes to the next job is as good as new, and the worker touches nothing that a job put in it."""

import asyncio
import os
import shutil

import pytest

from kuntur.classad import ClassAd, parse
from kuntur.transfer.account import Account
from kuntur.worker.ad_files import AdWriter
from kuntur.worker.sandboxes import Kind, Sandboxes
from kuntur.worker.tasks import Tasks

ACCOUNT = Account(os.getuid(), os.getgid(), (), "me")


def swap_for_link(path, target):
    (shutil.rmtree if path.is_dir() else os.unlink)(path)
    path.symlink_to(target)


def shape(top):
    paths = [top, *top.rglob("*")]
    return {str(p.relative_to(top)): (p.lstat().st_mode, p.is_file() and p.read_bytes()) for p in paths}


@pytest.mark.parametrize(
    ("misuse", "owner", "is_passed_on"),
    [
        (lambda box, outside: None, "ana", True),
        (lambda box, outside: [(box / name).write_text("x") for name in ("a", "tmp/b", "var/tmp/c")], "ana", True),
        (lambda box, outside: (box / "tmp/link").symlink_to(outside), "ana", True),
        (lambda box, outside: None, "ben", False),
        (lambda box, outside: (box / ".job.ad").unlink(), "ana", False),
        (lambda box, outside: (box / ".job.ad").chmod(0), "ana", False),
        (lambda box, outside: (box / ".job.ad").write_text("x" * 99), "ana", False),
        (lambda box, outside: os.link(box / ".job.ad", outside / "kept"), "ana", False),
        (lambda box, outside: swap_for_link(box / ".job.ad", outside / "file"), "ana", False),
        (lambda box, outside: swap_for_link(box / "var/tmp", outside), "ana", False),
        (lambda box, outside: (box / "var/tmp").rmdir(), "ana", False),
        (lambda box, outside: (box / "tmp").chmod(0o777), "ana", False),
        (lambda box, outside: (box / "tmp/folder").mkdir(), "ana", False),
        (lambda box, outside: box.chmod(0o755), "ana", False),
    ],
)
def test_the_next_job_finds_a_sandbox_as_good_as_new(tmp_path, misuse, owner, is_passed_on):
    execute, outside = tmp_path / "execute", tmp_path / "outside"
    execute.mkdir(), outside.mkdir(), (outside / "file").write_text("another's")

    async def jobs():
        sandboxes, kind = Sandboxes(Tasks()), Kind(ACCOUNT, "ana", str(execute), ("/tmp", "/var/tmp"))
        sandboxes.create(f"{execute}/new", kind, {".job.ad": b"next"})
        sandboxes.create(f"{execute}/first", kind, {".job.ad": b"the first"})
        held = os.open(execute / "first", os.O_PATH)  # So that no other folder gets its number.
        misuse(execute / "first", outside)
        before = shape(outside)
        sandboxes.recycle(f"{execute}/first")
        sandboxes.create(f"{execute}/second", kind._replace(owner=owner), {".job.ad": b"next"})
        assert shape(execute / "second") == shape(execute / "new")
        assert os.path.samestat(os.fstat(held), os.stat(execute / "second")) == is_passed_on
        os.close(held)
        sandboxes.recycle(f"{execute}/second"), sandboxes.remove(f"{execute}/new")
        await sandboxes.finish(60)
        assert (os.listdir(execute), shape(outside)) == ([], before)

    asyncio.run(jobs())


def test_many_running_jobs_keep_few_files_open_and_leave_none(tmp_path):
    async def jobs():
        sandboxes, kind = Sandboxes(Tasks()), Kind(ACCOUNT, "ana", str(tmp_path), ())
        before = len(os.listdir("/proc/self/fd"))
        for number in range(300):
            sandboxes.create(f"{tmp_path}/{number}", kind, {".job.ad": b"ad"})
        assert len(os.listdir("/proc/self/fd")) <= before + 100
        for number in range(300):
            sandboxes.recycle(f"{tmp_path}/{number}")
        await sandboxes.finish(60)
        assert (os.listdir(tmp_path), len(os.listdir("/proc/self/fd"))) == ([], before)

    asyncio.run(jobs())


def test_an_ads_file_owes_nothing_to_the_ads_before_it():
    writer, cluster = AdWriter(), ClassAd({"Cmd": "a", "N": 7})
    for own in ({"N": 1}, {"N": True}, {"N": 1.0}, {"N": "1"}, {"N": parse("N + 1"), "odd name": -2}, {}, {"M": 1}):
        ad = ClassAd(own, cluster)
        assert sorted(writer.text(ad).decode().splitlines()) == sorted(ad.to_text().splitlines())
