"""What sharing promises, shown on the real cores."""

import pytest

from kuntur.config import Config
from kuntur.simulator.engine import simulate
from kuntur.simulator.scenario import read_scenario

HOUR = 3600
NEWCOMER = """
until = "{until}"
[[machines]]
count = 10
cpus = 8
[[jobs]]
user = "first"
count = 80
endless = true
duration = "5h"
spread = "{spread}"
[[jobs]]
user = "second"
at = "2h"
count = 80
endless = true
duration = "5h"
spread = "{spread}"
"""


@pytest.fixture
def run(tmp_path):
    def run(scenario, config=""):
        path = tmp_path / "scenario.toml"
        path.write_text(scenario)
        return simulate(read_scenario(str(path)), Config.from_text(config))

    return run


def cores(results, user, start, end):
    """The mean between those hours."""
    return results.tallies[f"{user}@simulated"].core_seconds(start * HOUR, end * HOUR) / ((end - start) * HOUR)


def test_with_preemption_a_newcomer_starts_at_once_and_the_two_settle_at_forty_each(run):
    results = run(NEWCOMER.format(until="3d", spread="fixed"), "use POLICY : Preempt_For_Fair_Share")
    assert cores(results, "second", 2.01, 3) >= 40
    assert (cores(results, "first", 48, 72), cores(results, "second", 48, 72)) == pytest.approx((40, 40), abs=1)
    assert results.tallies["first@simulated"].evicted <= 80
    assert max(stint.ended for tally in results.tallies.values() for stint in tally.stints if stint.is_lost) < 48 * HOUR


def test_without_preemption_the_newcomer_gets_each_slot_that_frees_until_they_are_level(run):
    results = run(NEWCOMER.format(until="3d", spread="uniform"))
    first, second = results.tallies["first@simulated"], results.tallies["second@simulated"]
    later = [(stint.began, tally is second) for tally in (first, second) for stint in tally.stints]
    assert all(is_seconds for _, is_seconds in sorted(start for start in later if start[0] >= 2 * HOUR)[:40])
    assert first.evicted == second.evicted == 0
    assert (cores(results, "first", 48, 72), cores(results, "second", 48, 72)) == pytest.approx((40, 40), abs=1)


def test_with_a_ceiling_of_forty_the_newcomer_starts_at_once(run):
    results = run(NEWCOMER.format(until="4h", spread="fixed") + "[users.first]\nceiling = 40")
    assert results.tallies["second@simulated"].waits == [0] * 40
    assert (cores(results, "first", 2, 4), cores(results, "second", 2, 4)) == (40, 40)


def test_long_run_shares_are_within_two_percent_of_theory(run):
    """Real priority comes to equal usage, so usage is inverse to the square root of the factor."""
    factors = {"ana": 1000, "bo": 2000, "cy": 9000}
    scenario = 'until = "100h"\n[[machines]]\ncount = 5\ncpus = 8\n'
    for user, factor in factors.items():
        scenario += f'[[jobs]]\nuser = "{user}"\ncount = 40\nendless = true\nduration = "1h"\nspread = "exponential"\n'
        scenario += f"[users.{user}]\nfactor = {factor}\n"
    results = run(scenario, "PRIORITY_HALFLIFE = 14400")
    total = sum(factor**-0.5 for factor in factors.values())
    theory = [40 * factor**-0.5 / total for factor in factors.values()]
    assert [cores(results, user, 20, 100) for user in factors] == pytest.approx(theory, rel=0.02)


def test_eight_core_jobs_get_their_share_amid_an_endless_stream_of_single_ones(run):
    results = run("""
        until = "20h"
        [[machines]]
        count = 20
        cpus = 32
        [[jobs]]
        user = "narrow"
        count = 640
        endless = true
        duration = "1h"
        spread = "exponential"
        [[jobs]]
        user = "wide"
        at = "1m"
        cpus = 8
        count = 80
        endless = true
        duration = "1h"
        spread = "exponential"
    """)
    assert cores(results, "wide", 5, 20) / (cores(results, "wide", 5, 20) + cores(results, "narrow", 5, 20)) == (
        pytest.approx(0.5, abs=0.02)
    )
    assert results.utilisation() >= 0.95
