from kuntur.classad import parse_ads
from kuntur.scheduler.vocabulary import fingerprint

VALUES = [
    "1",
    "1.0",
    "true",
    '"1"',
    '"1.0"',
    '"True"',
    "undefined",
    '"undefined"',
    "{1}",
    "{1.0}",
    "X",
    '"X"',
    "0",
    "false",
]


def prints():
    return [fingerprint(ad, ["a"]) for ad in parse_ads("\n\n".join([*(f"A = {each}" for each in VALUES), "B = 1"]))]


def test_values_that_python_calls_equal_or_prints_alike_are_told_apart():
    assert len(set(prints())) == len(VALUES) + 1


def test_equal_ads_have_equal_fingerprints():
    assert prints() == prints()
