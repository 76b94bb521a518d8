import pytest
from harness.virtual import VirtualPool, expr

from kuntur.classad import parse
from kuntur.queue.selection import Projector, Scan, Selector


@pytest.fixture(scope="module")
def virtual():
    virtual = VirtualPool()
    virtual.submit(procs=[{"Size": n} for n in range(6000)], Colour="red", Twice=expr("Size * 2"))
    virtual.submit(2, owner="bob@example.org", Colour="blue")
    virtual.core.actions.edit(virtual.job(1, 7), {"Colour": "blue", "Size": expr("RequestMemory")}, "alice", 0)
    virtual.settle()
    return virtual


def selected(virtual, selector):
    found, cursor = [], None
    while True:
        scan = Scan(virtual.core.queue, selector, cursor, 0)
        found += [job.id for _, jobs in scan.runs(15) for job in jobs]
        if (cursor := scan.cursor) is None:
            return found


def test_slices_cover_every_job_once_and_in_order(virtual):
    assert selected(virtual, Selector()) == [*(f"1.{n}" for n in range(6000)), "2.0", "2.1"]


@pytest.mark.parametrize(
    ("selector", "ids"),
    [
        (Selector(constraint=parse('Colour == "blue"')), ["1.7", "2.0", "2.1"]),
        (Selector(constraint=parse("Twice == 11998")), ["1.5999"]),
        (Selector([(1, 3), (9, -1)], ["bob"]), ["1.3", "2.0", "2.1"]),
        (Selector([(1, 3), (2, -1)], only_owner="bob@example.org"), ["2.0", "2.1"]),
        (Selector(access_point="elsewhere"), []),
    ],
)
def test_a_selector_finds_edited_and_pristine_jobs_alike(virtual, selector, ids):
    assert selected(virtual, selector) == ids


def test_a_projection_brings_what_its_expressions_read(virtual):
    project = Projector(virtual.core.queue.clusters[1], ["twice"])
    assert project(virtual.job(1, 3).own()) == {"Twice": ("Size * 2",), "Size": 3}
    assert project(virtual.job(1, 7).own()) == {
        "Twice": ("Size * 2",),
        "Size": ("RequestMemory",),
        "RequestMemory": 128,
    }
