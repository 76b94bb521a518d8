"""How an administrator shares a pool out: priorities, preemption, ranks, limits, quotas and submit rules."""

import re
import time

import pytest
from harness.pool import IDLE, RUNNING, USER_B, until
from harness.steps import EVICTED, QUIET, A, B, add_config, gated, settles_at, slots_show, static, userprio

pytestmark = [pytest.mark.pool, pytest.mark.root]


def start(pool, count, config=""):
    pool.start(static(count) + config)
    until(lambda: len(pool.lines("condor_status", "-af", "Name")) == count, f"{count} slots")


def under_way(pool, job):
    until(lambda: pool.queued(job, "JobStatus", "NumJobStarts") == [f"{RUNNING} 1"], f"{job} to be under way")


def open_pool(pool, submitters):
    """Undo START = False, once the pool knows of all who are waiting."""
    until(
        lambda: (
            len(pool.lines("condor_status", "-submitters", "-constraint", "IdleJobs > 0", "-af", "Name")) == submitters
        ),
        f"{submitters} submitters",
    )
    add_config(pool, "START = True")


def test_effective_priority_is_real_priority_times_a_factor_that_only_administrators_set(pool):
    def priorities():
        """Effective priority, real priority and factor."""
        table = pool.lines("condor_userprio", "-allusers", "-priority")
        return [[float(cell) for cell in row.split()[1:4]] for row in table if row.startswith(A)]

    pool.start()
    pool.write("gate", "")
    pool.finished(gated(pool), "ExitCode")
    assert until(priorities, "a priority") == [pytest.approx([500, 0.5, 1000], rel=0.02)]

    userprio(pool, "-setfactor", A, "250")
    userprio(pool, "-setprio", A, "8")
    until(lambda: priorities() == [pytest.approx([2000, 8, 250], rel=0.02)], "the new priority")

    assert pool.run("condor_userprio", "-setfactor", A, "1", check=False).returncode != 0
    time.sleep(QUIET)
    assert priorities() == [pytest.approx([2000, 8, 250], rel=0.02)]


@pytest.mark.parametrize(("factor_a", "share_a", "share_b"), [(1000, 4, 4), (3000, 2, 6)])
def test_two_users_split_free_slots_in_inverse_ratio_to_their_factors(pool, factor_a, share_a, share_b):
    start(pool, 8, "START = False\n")
    userprio(pool, "-setfactor", A, str(factor_a))
    userprio(pool, "-setfactor", B, "1000")
    first, second = gated(pool, count=10), gated(pool, count=10, user=USER_B)
    open_pool(pool, submitters=2)
    settles_at(pool, {first: share_a, second: share_b})


def test_a_user_with_a_much_better_priority_preempts_and_the_victim_runs_again_later(pool):
    start(pool, 1, "PREEMPTION_REQUIREMENTS = RemoteUserPrio > TARGET.SubmitterUserPrio * 1.2\n")
    userprio(pool, "-setfactor", A, "100000")
    victim = gated(pool, "log = victim.log")
    under_way(pool, victim)

    newcomer = gated(pool, user=USER_B)
    pool.reaches(newcomer, RUNNING)
    pool.reaches(victim, IDLE)
    assert EVICTED in pool.events("victim.log")

    pool.write("gate", "")
    assert pool.finished(newcomer, "ExitCode", "NumJobStarts") == ["0 1"]
    assert pool.finished(victim, "ExitCode", "NumJobStarts") == ["0 2"]


def test_by_default_even_a_far_better_priority_waits_for_the_running_job(pool):
    start(pool, 1)
    userprio(pool, "-setfactor", A, "100000")
    incumbent = gated(pool)
    under_way(pool, incumbent)

    newcomer = gated(pool, user=USER_B)
    time.sleep(QUIET)
    settles_at(pool, {incumbent: 1, newcomer: 0})
    pool.write("gate", "")
    assert pool.finished(incumbent, "ExitCode", "NumJobStarts") == ["0 1"]
    assert pool.finished(newcomer, "ExitCode") == ["0"]


def test_a_machine_evicts_a_guest_for_the_user_it_ranks_higher_whatever_their_priorities(pool):
    start(pool, 1, f'RANK = TARGET.Owner == "{USER_B}"\n')
    userprio(pool, "-setfactor", B, "2000")
    guest = gated(pool)
    under_way(pool, guest)

    preferred = gated(pool, user=USER_B)
    pool.reaches(preferred, RUNNING)
    pool.reaches(guest, IDLE)
    pool.write("gate", "")
    assert pool.finished(preferred, "ExitCode", "NumJobStarts") == ["0 1"]
    assert pool.finished(guest, "ExitCode", "NumJobStarts") == ["0 2"]


def test_nice_user_jobs_get_only_the_slots_that_nobody_else_wants(pool):
    start(pool, 4, "START = False\n")
    nice = gated(pool, "nice_user = true", count=4)
    ordinary = gated(pool, count=3, user=USER_B)
    open_pool(pool, submitters=2)
    settles_at(pool, {nice: 1, ordinary: 3})


def test_slots_are_chosen_by_pre_job_rank_then_job_rank_then_post_job_rank(pool):
    start(
        pool,
        5,
        """
        NEGOTIATOR_PRE_JOB_RANK = (RemoteOwner =?= UNDEFINED) && SlotID <= 4
        NEGOTIATOR_POST_JOB_RANK = SlotID
    """,
    )
    chosen = []
    for _ in range(5):
        job = gated(pool, "rank = 10 * (TARGET.SlotID == 5) + (TARGET.SlotID <= 2)")
        chosen += until(
            lambda job=job: pool.lines("condor_status", "-const", f'JobId == "{job}.0"', "-af", "SlotID"),
            f"a slot to run {job}",
        )
    assert chosen == ["2", "1", "4", "3", "5"]


def test_a_concurrency_limit_counts_across_users_and_leaves_other_jobs_alone(pool):
    start(pool, 4, "SOLVER_LIMIT = 2\n")
    holder = gated(pool, "concurrency_limits = solver", gate="holder")
    under_way(pool, holder)
    licensed = gated(pool, "concurrency_limits = SOLVER", count=3, user=USER_B)
    free = gated(pool)
    settles_at(pool, {holder: 1, licensed: 1, free: 1})

    pool.write("holder", "")
    pool.finished(holder, "ExitCode")
    settles_at(pool, {licensed: 2, free: 1})


@pytest.mark.parametrize(("surplus", "physics_share"), [(False, 2), (True, 5)])
def test_a_group_exceeds_its_quota_only_by_accepting_what_another_group_leaves(pool, surplus, physics_share):
    start(
        pool,
        6,
        f"""
        START = False
        GROUP_NAMES = group_physics, group_chemistry
        GROUP_QUOTA_group_physics = 2
        GROUP_QUOTA_group_chemistry = 4
        GROUP_ACCEPT_SURPLUS = {surplus}
    """,
    )
    physics = gated(pool, "accounting_group = group_physics", count=8)
    chemistry = gated(pool, "accounting_group = group_chemistry", user=USER_B)
    open_pool(pool, submitters=2)
    settles_at(pool, {physics: physics_share, chemistry: 1})


def test_a_ceiling_caps_a_user_in_an_empty_pool_until_it_is_lifted(pool):
    start(pool, 4)
    userprio(pool, "-setceiling", A, "2")
    job = gated(pool, count=6)
    settles_at(pool, {job: 2})

    userprio(pool, "-setceiling", A, "-1")
    settles_at(pool, {job: 4})


def test_a_transform_fills_in_a_default_before_a_submit_requirement_judges_the_job(pool):
    pool.start("""
        JOB_TRANSFORM_NAMES = Experiment
        JOB_TRANSFORM_Experiment @=end
            REQUIREMENTS RequestCpus == 1
            DEFAULT Experiment "general"
        @end
        SUBMIT_REQUIREMENT_NAMES = Experiment
        SUBMIT_REQUIREMENT_Experiment = Experiment =!= undefined
        SUBMIT_REQUIREMENT_Experiment_REASON = strcat("Name an experiment to get ", RequestCpus, " cores")
    """)
    assert pool.queued(gated(pool, "hold = true"), "Experiment") == ["general"]
    assert pool.queued(gated(pool, "hold = true", '+Experiment = "lensing"'), "Experiment") == ["lensing"]

    pool.write("wide.sub", "executable = /bin/sh\nrequest_cpus = 2\nqueue 3\n")
    refused = pool.run("condor_submit", "wide.sub", check=False)
    assert refused.returncode != 0
    assert "Name an experiment to get 2 cores" in refused.stderr
    assert pool.lines("condor_q", "-af", "RequestCpus") == ["1", "1"]


def test_a_burst_of_jobs_sees_each_match_before_it(pool):
    pool.start(static(4) + "NEGOTIATOR_PRE_JOB_RANK = SlotID == (3 * TotalCpuBusy + 2) % 4 + 1\n")
    slots_show(pool, ["Unclaimed"] * 4, "State")
    job = gated(pool, count=4)
    pool.reaches(job, RUNNING)
    assert [host.partition("@")[0] for host in pool.queued(job, "RemoteHost")] == ["slot3", "slot2", "slot1", "slot4"]


def test_why_names_the_clause_that_keeps_a_job_idle_and_what_is_on_offer(pool):
    pool.start()
    job = gated(pool, "request_cpus = 2", "request_memory = 9000")
    answer = pool.out("kuntur", "why", f"{job}.0")
    assert "memory" in answer.lower()
    assert re.search(r"4,?096|\b4(\.0)? ?Gi?B", answer)


def test_why_names_the_rank_that_chose_the_slot(pool):
    pool.start(static(4) + "NEGOTIATOR_PRE_JOB_RANK = 0\nNEGOTIATOR_POST_JOB_RANK = SlotID\n")
    slots_show(pool, ["Unclaimed"] * 4, "State")
    job = gated(pool, "rank = TARGET.SlotID <= 2")
    pool.reaches(job, RUNNING)
    assert pool.queued(job, "RemoteHost")[0].startswith("slot2@")
    answer = pool.out("kuntur", "why", f"{job}.0")
    assert "slot2@" in answer
    assert "NEGOTIATOR_POST_JOB_RANK" in answer
