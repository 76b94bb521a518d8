import pytest
from harness.virtual import VirtualPool, expr

from kuntur.classad import ClassAd, parse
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


def taken_whole(virtual, constraint=None):
    whole, selector = [], Selector(constraint=constraint and parse(constraint))
    scan = Scan(virtual.core.queue, selector, None, 0)
    apart = [job.id for _, jobs in scan.runs(1, 1, lambda cluster: not whole.append(cluster.id)) for job in jobs]
    return whole, apart


@pytest.mark.parametrize("is_restarted", [False, True])
def test_a_cluster_counts_as_one_until_its_jobs_differ_in_what_is_asked(is_restarted):
    virtual = VirtualPool()
    virtual.join(cpus=2)
    virtual.submit(3, Colour="red", Shade=expr("Colour"))
    for start in virtual.starts():
        virtual.execute(start)
    virtual.settle()
    assert Projector(virtual.core.queue.clusters[1], ["Shade"]).is_alike
    assert taken_whole(virtual, 'Shade == "red" && JobStatus < 3') == ([1], [])

    virtual.core.actions.edit(virtual.job(1, 1), {"COLOUR": "blue"}, "alice", 0)
    if is_restarted:
        virtual.settle()
        virtual.restart()
    assert taken_whole(virtual, 'Shade == "red"') == ([], ["1.0", "1.2"])
    assert taken_whole(virtual, "JobStatus == 2") == ([], ["1.0", "1.1"])
    assert taken_whole(virtual, "JobStatus == 5") == ([], [])
    project = Projector(virtual.core.queue.clusters[1], ["Shade"])
    assert not project.is_alike
    assert [ClassAd.from_wire(project.job(virtual.job(1, n))).evaluate("Shade") for n in (0, 1)] == ["red", "blue"]


def test_a_share_of_a_slice_is_shorter(virtual):
    def page(share):
        return sum(len(jobs) for _, jobs in Scan(virtual.core.queue, Selector(), None, 0, share).runs(15))

    assert 0 < page(1 / 20) < page(1) / 15
