import random

from scheduler.bench import FITS, Bench

from kuntur.job_terms import PARALLEL_UNIVERSE

MINE = '"DedicatedScheduler@ap"'


def machines(matches):
    return "".join(match.machine for match in matches)


def test_all_nodes_start_or_none_does():
    bench = Bench()
    bench.machine("a", cpus=2)
    bench.gang(3)
    assert bench.settle() == []
    assert bench.scheduler.machines["a"].cpu_busy == 0
    bench.machine("b", cpus=1, static=2)
    assert [(match.node, match.machine) for match in bench.settle()] == [(0, "b"), (1, "b"), (2, "a")]
    assert bench.scheduler.submitter_ads(bench.now)[0].number("WeightedRunningJobs") == 3


def test_unlike_nodes_are_numbered_across_the_cluster_and_the_choosy_ones_get_their_slots():
    bench = Bench()
    bench.machine("a", cpus=2, Fast=True), bench.machine("b", cpus=2)
    parts = [{"MinHosts": 2}, {"MinHosts": 2, "Requirements": f"TARGET.Fast && {FITS}"}]
    bench.submit(2, each=parts.__getitem__, JobUniverse=PARALLEL_UNIVERSE)
    placed = [(match.node, match.job.id, match.machine) for match in bench.settle()]
    assert placed == [(0, "1.0", "b"), (1, "1.0", "b"), (2, "1.1", "a"), (3, "1.1", "a")]


def test_a_gang_waits_while_one_of_its_jobs_is_held():
    bench = Bench()
    jobs = bench.submit(2, MinHosts=1, JobUniverse=PARALLEL_UNIVERSE)
    bench.scheduler.job_withdrawn(jobs[1])
    bench.machine()
    assert bench.settle() == []
    bench.scheduler.jobs_idle(jobs[1:], bench.now)
    assert len(bench.settle()) == 2


def test_a_site_that_spreads_its_jobs_still_packs_a_gang_on_a_wholly_free_machine():
    bench = Bench("NEGOTIATOR_POST_JOB_RANK = Preference")
    bench.machine("a", cpus=2, Preference=3), bench.machine("b", cpus=8, Preference=2)
    bench.submit(1, Requirements='TARGET.Machine == "b"')
    bench.machine("c", cpus=1, static=4, Preference=1)
    bench.gang(4)
    assert machines(bench.settle()) == "bcccc"


def test_without_packing_the_post_rank_decides_and_machines_are_still_ranked_once():
    bench = Bench("PARALLEL_PACKING = false\nNEGOTIATOR_POST_JOB_RANK = -TotalCpuBusy")
    bench.machine("a", cpus=2), bench.machine("b", cpus=8)
    bench.gang(4)
    assert machines(bench.settle()) == "aabb"


def test_the_jobs_rank_comes_before_packing():
    bench = Bench()
    bench.machine("a", cpus=8), bench.machine("b", cpus=2, Fast=True)
    bench.gang(3, Rank="TARGET.Fast")
    assert machines(bench.settle()) == "bba"


def test_the_template_packs_parallel_jobs_and_spreads_the_rest():
    bench = Bench("use POLICY : Pack_Parallel_Spread_Serial")
    bench.machine("a", cpus=8), bench.machine("b", cpus=8)
    bench.submit(4), bench.gang(3)
    assert machines(bench.settle()) == "ababaaa"


def test_a_gang_stays_within_one_scheduling_group():
    bench = Bench()
    for name, cpus, group in (("a", 3, "east"), ("b", 2, "west"), ("c", 2, "west")):
        bench.machine(name, cpus=cpus, ParallelSchedulingGroup=f'"{group}"')
    bench.machine("d", cpus=8)
    bench.gang(4, WantParallelSchedulingGroups=True)
    assert machines(bench.settle()) == "bbcc"


def test_where_slots_are_dedicated_gangs_use_only_those():
    bench = Bench()
    bench.machine("a", cpus=8), bench.machine("b", cpus=8, DedicatedScheduler='"DedicatedScheduler@other"')
    bench.machine("c", cpus=2, DedicatedScheduler=MINE)
    bench.gang(2, Scheduler=MINE), bench.gang(2, Scheduler=MINE)
    assert machines(bench.settle()) == "cc"


def test_a_machine_that_ranks_the_dedicated_scheduler_evicts_for_a_gang_only_if_all_of_it_then_fits():
    bench = Bench()
    bench.machine(cpus=1, static=4, DedicatedScheduler=MINE, Rank=f"Scheduler =?= {MINE}")
    bench.submit(9, "bo")
    bench.settle()
    bench.gang(5, Scheduler=MINE)
    bench.wait(1)
    assert bench.preemptions == []
    gang = bench.gang(3, Scheduler=MINE)
    bench.wait(1)
    assert len(bench.preemptions) == 3
    started = []
    for preemption in bench.preemptions:
        bench.end(preemption.match, requeue=True)
        started += bench.wait(2)
    assert [match.job for match in started] == [gang] * 3


def test_gangs_that_each_need_most_of_the_pool_all_run_amid_a_stream_of_single_jobs():
    bench, chance = Bench(), random.Random(3)
    bench.machine("a", cpus=4), bench.machine("b", cpus=1, static=4)
    bench.submit(1000, "zoe")
    bench.settle()
    waiting = {bench.gang(nodes, user) for nodes, user in ((6, "ana"), (8, "bo"), (5, "ana"), (7, "cy"))}
    for _ in range(120):
        job = chance.choice(bench.running).job
        bench.end(*[match for match in bench.running if match.job is job])
        waiting -= {match.job for match in bench.wait(60)}
    assert not waiting
    assert bench.cores() == {"zoe": 8}


def test_a_gang_wakes_for_the_clock_whichever_of_its_jobs_reads_it():
    bench = Bench()
    bench.machine()
    parts = [{}, {"Requirements": f"time() > {bench.now + 30} && {FITS}"}]
    bench.submit(2, each=parts.__getitem__, JobUniverse=PARALLEL_UNIVERSE, MinHosts=1)
    assert bench.settle() == []
    assert len(bench.wait(60)) == 2
