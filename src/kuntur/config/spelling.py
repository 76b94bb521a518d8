"""Finds the known name that a word is a slip for."""

from collections.abc import Iterable

_NO_DIGITS = str.maketrans("", "", "0123456789")


def nearest(word: str, known: Iterable[str], most_slips: int = 2) -> str | None:
    """The known name that `word` nearly is. None if there is none, or if `word` itself is known. Case is ignored.

    The shorter the word, the closer it must be: `Rack` is a name of its own, not a slip for `Rank`.
    """
    key = word.lower()
    bare = key.replace("_", "")
    letters = set(bare)
    allowed = most_slips if len(bare) >= 12 else 1
    best, fewest = None, allowed + 1
    for name in known:
        other = name.lower()
        if other == key:
            return None
        other = other.replace("_", "")
        if abs(len(other) - len(bare)) < fewest and len(letters.symmetric_difference(other)) <= 2 * allowed:
            slips = _slips(bare, other, allowed)
            if slips < fewest and (slips == 0 or _is_plausible(bare, other)):
                best, fewest = name, slips
    return best


def _is_plausible(word: str, name: str) -> bool:
    if word.translate(_NO_DIGITS) == name.translate(_NO_DIGITS):
        return False
    if sorted(word) == sorted(name):
        return len(word) > 3
    if len(word) < 10 and word[:1] != name[:1]:
        return False
    return len(word) > 5 or (len(word) != len(name) and len(name) > 3)


def _slips(word: str, name: str, most: int) -> int:
    """How many letters were added, dropped, changed or swapped with a neighbour, up to `most` + 1."""
    same = 0
    for ours, theirs in zip(word, name, strict=False):
        if ours != theirs:
            break
        same += 1
    word, name = word[same:], name[same:]
    if not word or not name or not most:
        return min(max(len(word), len(name)), most + 1)
    rests = [(word[1:], name), (word, name[1:]), (word[1:], name[1:])]
    if word[:2] == name[1::-1]:
        rests.append((word[2:], name[2:]))
    return 1 + min(_slips(ours, theirs, most - 1) for ours, theirs in rests)
