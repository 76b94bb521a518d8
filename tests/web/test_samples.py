import pytest

from kuntur.manager.web.samples import MOST_NAMES, OTHERS, POINTS, SPANS, Samples
from kuntur.pool.records import Records

NOON = 1_800_000_000


def test_a_point_is_the_mean_over_the_time_observed():
    samples = Samples({})
    samples.add(NOON + 1, 1, 10, {"user": {"ana": 10}})
    samples.add(NOON + 10, 9, 20, {"user": {"bo": 10}})
    capacity, series = samples.series("hour", "user", NOON + 30, 7)
    assert capacity[-3:] == [0, 19, 0]
    assert {name: values[-2] for name, values in series.items()} == {"ana": 1, "bo": 9}


def test_three_years_of_ever_new_users_stay_bounded_and_keep_their_sum():
    samples, stored = Samples({}), {}
    for day in range(3 * 365):
        now = NOON + day * 86401
        samples.add(now, 10, 100, {"user": {f"user{day}.{n}": 2 for n in range(30)}})
        samples.save(stored)
    assert len(stored) <= len(SPANS) * POINTS
    assert max(len(point["use"]["user"]) for point in stored.values()) == MOST_NAMES + 1
    _, series = samples.series("year", "user", now, 7)
    assert len(series) == 8 and OTHERS in series
    assert [sum(column) for column in zip(*series.values(), strict=True)] == pytest.approx([60] * POINTS)


def test_a_point_of_a_span_ago_is_not_shown_as_todays():
    samples = Samples({})
    samples.add(NOON, 10, 4, {"user": {"ana": 4}})
    assert samples.series("hour", "user", NOON + 3600, 7) == ([0] * POINTS, {})
    assert max(samples.series("day", "user", NOON + 3600, 7)[1]["ana"]) == 4


def test_only_what_changed_is_stored_again():
    samples, records = Samples({}), Records({})
    samples.add(NOON, 10, 4, {"user": {"ana": 4}})
    samples.save(records)
    assert len(records.unstored) == len(SPANS)
    records.unstored.clear()
    samples.save(records)
    assert not records.unstored
    assert Samples(records).series("week", "user", NOON, 7) == samples.series("week", "user", NOON, 7)
