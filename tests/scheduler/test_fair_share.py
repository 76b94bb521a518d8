import heapq
import random
from collections import Counter

import pytest
from scheduler.bench import Bench, is_standby

from kuntur.config import Config
from kuntur.errors import InputError, KunturError
from kuntur.scheduler import administration


def setting(bench, name, what, value):
    administration.change(bench.scheduler.state, name if "group" in name else f"{name}@x", what, value, bench.now)
    bench.scheduler.priorities_changed()


def priority(bench, user):
    ads = administration.accounting_ads(bench.scheduler.state, False, bench.now)
    (ad,) = [ad for ad in ads if ad["Name"] == f"{user}@x"]
    return ad["Priority"] / ad["PriorityFactor"]


def test_what_one_user_leaves_goes_to_the_others():
    bench = Bench()
    bench.machine(cpus=12)
    bench.submit(2, "ana"), bench.submit(20, "bo"), bench.submit(20, "cy")
    bench.settle()
    assert bench.cores() == {"ana": 2, "bo": 5, "cy": 5}


def test_usage_is_weighted_by_the_slots_weight():
    bench = Bench()
    bench.machine(cpus=64, memory=12288, SlotWeight="Memory / 1024")
    bench.submit(20, "ana", RequestMemory=2048), bench.submit(20, "bo", RequestMemory=1024)
    bench.settle()
    assert bench.cores() == {"ana": 3, "bo": 6}


def test_a_users_jobs_start_by_priority_and_then_by_id_whatever_their_shapes():
    bench = Bench()
    bench.submit(4, each=lambda proc: {"RequestMemory": 128 * (1 + proc % 2), "JobPrio": 5 * (proc == 3)})
    bench.submit(2, JobPrio=1, Requirements="TARGET.SlotID > 0")
    bench.machine(cpus=8)
    assert [match.job.id for match in bench.settle()] == ["1.3", "2.0", "2.1", "1.0", "1.1", "1.2"]


def test_real_priority_follows_the_half_life_to_a_thousandth():
    bench = Bench("PRIORITY_HALFLIFE = 3600")
    bench.machine(cpus=10)
    bench.submit(10)
    bench.settle()
    for _ in range(90):
        bench.wait(60)
    risen = 10 - 9.5 * 0.5**1.5
    assert priority(bench, "ana") == pytest.approx(risen, rel=0.001)
    bench.end(*bench.running)
    bench.wait(7200)
    assert priority(bench, "ana") == pytest.approx(risen / 4, rel=0.001)
    bench.wait(86400)
    assert priority(bench, "ana") == 0.5


@pytest.mark.parametrize("standby", [0, 2])
def test_shares_hold_with_jobs_of_a_few_milliseconds_on_slots_that_do_not_divide_evenly(standby):
    bench, chance = Bench(f"STANDBY_JOBS = {standby}"), random.Random(1)
    setting(bench, "bo", "factor", 2000)
    bench.machine(cpus=4)
    bench.submit(20_000, "ana"), bench.submit(20_000, "bo")
    ends, done = [], Counter()
    for _ in range(12_000):
        for match in bench.settle():
            if not is_standby(match):
                heapq.heappush(ends, (bench.now + chance.uniform(0.01, 0.03), id(match), match))
        bench.now, _, match = heapq.heappop(ends)
        heirs = match.booking.matches[1:]
        bench.end(match)
        done[match.job.cluster.owner] += 1
        if heirs:
            heapq.heappush(ends, (bench.now + chance.uniform(0.01, 0.03), id(heirs[0]), heirs[0]))
    assert done["ana@x"] / done.total() == pytest.approx(2 / 3, abs=0.02)


def test_usage_and_settings_survive_a_restart_and_running_jobs_are_charged_for_the_gap():
    bench = Bench("PRIORITY_HALFLIFE = 100")
    setting(bench, "ana", "ceiling", 2)
    bench.machine()
    waiting = bench.submit(3)[2:]
    matches = bench.settle()
    bench.wait(100)

    again = Bench("PRIORITY_HALFLIFE = 100", bench.records, bench.now + 100)
    for match in matches:
        again.scheduler.adopt(match, True, again.now)
    waiting[0].place = None
    again.scheduler.jobs_idle(waiting, again.now)
    again.machine()
    assert again.settle() == []
    assert again.scheduler.machines["m"].cpu_busy == 2
    assert priority(again, "ana") == pytest.approx(2 - 1.5 / 4)


def test_a_floor_is_filled_before_a_far_better_priority_is_served():
    bench = Bench()
    setting(bench, "ana", "factor", 1e6), setting(bench, "ana", "floor", 3)
    bench.machine(cpus=8)
    bench.submit(8, "ana"), bench.submit(8, "bo")
    bench.settle()
    assert bench.cores() == {"ana": 3, "bo": 5}


def test_a_job_too_wide_for_the_ceiling_lets_a_narrow_one_by():
    bench = Bench()
    setting(bench, "ana", "ceiling", 3)
    bench.machine(cpus=8)
    bench.submit(2, RequestCpus=2), bench.submit(2)
    assert [match.job.id for match in bench.settle()] == ["1.0", "2.0"]


def test_concurrency_limits_have_amounts_and_defaults_by_set():
    bench = Bench("STANDBY_JOBS = 0\nDB_LIMIT = 5\nCONCURRENCY_LIMIT_DEFAULT_LICENCE = 1")
    bench.machine(cpus=16)
    bench.submit(4, "ana", ConcurrencyLimits='"db:2"'), bench.submit(4, "bo", ConcurrencyLimits='"Licence.cad"')
    first = bench.settle()[0]
    assert bench.cores() == {"ana": 2, "bo": 1}
    bench.end(first)
    assert len(bench.settle()) == 1


def test_a_limit_may_depend_on_the_slot():
    bench = Bench("CONCURRENCY_LIMIT_DEFAULT = 1")
    bench.machine("a", Switch='"east"'), bench.machine("b", Switch='"west"')
    bench.submit(4, ConcurrencyLimits='strcat("net_", TARGET.Switch)')
    assert sorted(match.machine for match in bench.settle()) == ["a", "b"]


TREE = """
GROUP_NAMES = group_a, group_a.x, group_a.y, group_b
GROUP_QUOTA_DYNAMIC_group_a = 0.5
GROUP_QUOTA_DYNAMIC_group_b = 0.5
GROUP_QUOTA_DYNAMIC_group_a.x = 0.75
GROUP_QUOTA_DYNAMIC_group_a.y = 0.25
"""


@pytest.mark.parametrize(
    ("config", "wanted", "shares"),
    [
        ("", {"a.x": 20, "a.y": 20, "b": 20}, {"a.x": 6, "a.y": 2, "b": 8}),
        ("", {"a.y": 20, "b": 20}, {"a.y": 2, "b": 8}),
        ("GROUP_ACCEPT_SURPLUS = true", {"a.y": 20, "b": 20}, {"a.y": 8, "b": 8}),
        ("GROUP_ACCEPT_SURPLUS = true", {"a.x": 20, "a.y": 20}, {"a.x": 12, "a.y": 4}),
        ("GROUP_ACCEPT_SURPLUS_group_a.y = true", {"a.x": 1, "a.y": 20}, {"a.x": 1, "a.y": 7}),
        ("GROUP_AUTOREGROUP = true", {"a.y": 20, "b": 3}, {"a.y": 13, "b": 3}),
        ("", {"a.x": 20, "unknown": 20}, {"a.x": 6, "unknown": 10}),
    ],
)
def test_groups_get_their_quotas_and_surplus_goes_to_siblings_first(config, wanted, shares):
    bench = Bench(TREE + config)
    bench.machine(cpus=16)
    for group, count in wanted.items():
        bench.submit(count, group, AccountingGroup=f'"GROUP_{group}.someone"')
    bench.settle()
    assert bench.cores() == shares


def test_a_factor_set_for_a_group_is_that_of_its_users():
    bench = Bench(TREE)
    setting(bench, "group_a", "factor", 50)
    assert bench.scheduler.state.accountant.named("group_a.x.ana@x", bench.now).factor == 50


@pytest.mark.parametrize(
    "mistake", ["GROUP_NAMES = a.b", "GROUP_NAMES = a\nGROUP_QUOTA_DYNAMIC_a = 2", "PRIORITY_HALFLIFE = 0"]
)
def test_a_config_with_a_mistake_is_refused_and_changes_nothing(mistake):
    bench = Bench()
    bench.machine()
    with pytest.raises(InputError):
        bench.scheduler.reconfigure(Config.from_text(mistake), bench.now)
    bench.submit(2)
    assert len(bench.settle()) == 2


def test_multipliers_apply_once_and_all_or_none():
    bench = Bench(TREE)
    state = bench.scheduler.state

    def apply(multipliers, prunes=False, is_dry_run=False):
        return administration.apply_multipliers(state, multipliers, prunes, is_dry_run, bench.now)

    wanted = {"ana@x": 0.5, "GROUP_B": 2}
    changes = [("ana@x", None, 500), ("group_b", None, 2000)]
    assert apply(wanted, is_dry_run=True) == changes
    with pytest.raises(KunturError, match="least is 1"):
        apply(wanted | {"bo@x": 1e-9})
    assert apply(wanted) == changes
    assert apply(wanted) == []
    assert apply({"ana@x": 0.5}, prunes=True) == [("group_b", 2000, None)]


def test_a_nice_user_gets_nothing_that_a_group_would_take_as_surplus():
    bench = Bench("GROUP_NAMES = group_a\nGROUP_QUOTA_group_a = 2\nGROUP_ACCEPT_SURPLUS = true")
    bench.machine(cpus=8)
    bench.submit(8, "ana", NiceUser=True), bench.submit(7, "bo", AccountingGroup='"group_a.bo"')
    bench.settle()
    assert bench.cores() == {"ana": 1, "bo": 7}


def test_accounts_that_never_ran_a_job_do_not_pile_up():
    bench = Bench()
    setting(bench, "cy", "factor", 5)
    bench.submit(1, "bo")
    jobs = bench.submit(1500, each=lambda proc: {"AccountingGroup": f'"made.up{proc}"'})
    bench.settle()
    for job in jobs:
        bench.scheduler.job_withdrawn(job)
    bench.scheduler.decide(bench.now + 5)
    assert set(bench.scheduler.state.accountant.accounts) == {"bo@x", "cy@x"}
