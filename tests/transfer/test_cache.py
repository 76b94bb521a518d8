import os

from kuntur.transfer.cache import InputCache, nameless_file


def test_the_cache_drops_the_least_recent_input_and_never_one_in_use(tmp_path):
    cache, folder = InputCache(), bytes(tmp_path)

    def use(name, size=40):
        with cache.entry(("me", name, ""), size, 100, folder) as entry:
            if entry is None or entry.file is not None:
                return "hit" if entry else "no room"
            entry.file = nameless_file(folder)
            return "miss"

    assert [use(name) for name in (b"a", b"b", b"a", b"c", b"a", b"b")] == [
        "miss",
        "miss",
        "hit",
        "miss",
        "hit",
        "miss",
    ]
    assert (use(b"huge", 101), use(b"a")) == ("no room", "hit")
    with cache.entry(("me", b"a", ""), 40, 100, folder) as entry:
        assert use(b"wide", 70) == "no room"
        assert os.fstat(entry.file).st_mode & 0o777 == 0
    assert not os.listdir(folder)
