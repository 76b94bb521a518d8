from scheduler.bench import Bench

from kuntur.scheduler import administration

BY_PRIORITY = "PREEMPTION_REQUIREMENTS = RemoteUserPrio > TARGET.SubmitterUserPrio * 1.2\n"


def bench_with(config=BY_PRIORITY, **factors):
    bench = Bench(config)
    for user, factor in factors.items():
        administration.change(bench.scheduler.state, f"{user}@x", "factor", factor, bench.now)
    return bench


def evicted(bench):
    return [preemption.match.job.id for preemption in bench.preemptions]


def carry_out(bench):
    victims, bench.preemptions = [preemption.match for preemption in bench.preemptions], []
    bench.end(*victims, requeue=True)
    return bench.settle()


def test_preemption_stops_at_the_newcomers_share_and_stays_there():
    bench = bench_with(ana=3000)
    bench.machine(cpus=8)
    bench.submit(20, "ana")
    bench.settle()
    bench.submit(20, "bo")
    bench.wait(1)
    assert len(evicted(bench)) == 6
    bench.wait(5)
    assert len(evicted(bench)) == 6
    carry_out(bench)
    assert bench.cores() == {"ana": 2, "bo": 6}
    for _ in range(20):
        bench.wait(30)
    assert evicted(bench) == []


def test_equal_users_do_not_trade_an_odd_slot_back_and_forth():
    bench = bench_with("PREEMPTION_REQUIREMENTS = true")
    bench.machine(cpus=1)
    bench.submit(5, "ana"), bench.submit(5, "bo")
    for _ in range(100):
        bench.wait(10)
    assert evicted(bench) == []


def test_one_wide_victim_is_preferred_to_several_narrow_ones_and_the_youngest_among_equals():
    bench = bench_with(ana=1e6)
    bench.machine(cpus=12)
    for cpus, count in ((4, 1), (4, 1), (1, 4)):
        bench.submit(count, "ana", RequestCpus=cpus)
        bench.settle()
        bench.wait(100)
    bench.submit(1, "bo", RequestCpus=4)
    bench.wait(1)
    assert evicted(bench) == ["2.0"]


def test_what_the_victims_free_is_kept_until_there_is_enough():
    bench = bench_with(ana=1e6)
    bench.machine(cpus=4)
    bench.submit(8, "ana")
    bench.settle()
    bench.submit(1, "bo", RequestCpus=3)
    bench.wait(1)
    first, *rest = [preemption.match for preemption in bench.preemptions]
    bench.end(first, requeue=True)
    assert bench.wait(5) == []
    bench.end(*rest, requeue=True)
    assert [match.job.id for match in bench.settle()] == ["2.0"]


def test_a_job_keeps_its_slot_for_its_retirement_time():
    bench = bench_with(ana=1e6)
    bench.machine(cpus=1, MaxJobRetirementTime=600)
    bench.submit(1, "ana")
    bench.settle()
    bench.submit(1, "bo")
    bench.wait(599)
    assert evicted(bench) == []
    assert bench.scheduler.next_wake <= bench.now + 1
    bench.wait(1)
    assert evicted(bench) == ["1.0"]


def test_a_better_priority_cannot_evict_a_job_that_the_machine_ranks_higher():
    bench = bench_with(ana=1e6)
    bench.machine(cpus=1, Rank='TARGET.Owner == "ana"')
    bench.submit(1, "bo")
    bench.settle()
    bench.submit(1, "ana")
    bench.wait(1)
    assert [(each.code, "RANK" in each.reason) for each in bench.preemptions] == [(1018, True)]
    carry_out(bench)
    bench.wait(100)
    assert (bench.cores(), evicted(bench)) == ({"ana": 1}, [])


def test_nothing_is_evicted_for_a_job_that_a_limit_or_a_ceiling_would_keep_back():
    bench = bench_with(BY_PRIORITY + "SOLVER_LIMIT = 1", ana=1e6)
    administration.change(bench.scheduler.state, "cy@x", "ceiling", 1, bench.now)
    bench.machine(cpus=8)
    bench.submit(8, "ana")
    bench.settle()
    bench.submit(4, "bo", ConcurrencyLimits='"solver"'), bench.submit(4, "cy")
    bench.wait(1)
    assert len(evicted(bench)) == 2


def test_a_group_takes_back_its_quota_from_one_that_borrowed_it():
    bench = bench_with("""
        PREEMPTION_REQUIREMENTS = SubmitterGroup =!= RemoteGroup
        GROUP_NAMES = a, b
        GROUP_QUOTA_a = 5
        GROUP_QUOTA_b = 3
        GROUP_ACCEPT_SURPLUS = true
    """)
    bench.machine(cpus=8)
    bench.submit(10, "ana", AccountingGroup='"a.ana"')
    bench.settle()
    bench.submit(10, "bo", AccountingGroup='"b.bo"')
    bench.wait(1)
    carry_out(bench)
    bench.wait(100)
    assert (bench.cores(), evicted(bench)) == ({"ana": 5, "bo": 3}, [])


def test_the_classic_policy_waits_an_hour_except_against_a_nice_user():
    bench = bench_with("use POLICY : Preempt_For_Fair_Share", ana=1e6)
    bench.machine(cpus=2)
    bench.submit(1, "ana"), bench.submit(1, "cy", NiceUser=True)
    bench.settle()
    bench.submit(2, "bo")
    bench.wait(1)
    assert evicted(bench) == ["2.0"]
    carry_out(bench)
    bench.wait(3500)
    assert evicted(bench) == []
    bench.wait(200)
    assert evicted(bench) == ["1.0"]


def test_a_site_overrides_the_classic_policy_by_its_old_name():
    bench = bench_with("use POLICY : Preempt_For_Fair_Share\nUWCS_PREEMPTION_REQUIREMENTS = true", ana=1e6)
    bench.machine(cpus=1)
    bench.submit(1, "ana")
    bench.settle()
    bench.submit(1, "bo")
    bench.wait(1)
    assert evicted(bench) == ["1.0"]
