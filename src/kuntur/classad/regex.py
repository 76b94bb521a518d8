"""PCRE2 on bytes, as HTCondor uses it, within an evaluation's budget.

PCRE2's own match limit starts afresh at each place in the subject, and does not count the characters that a repeat
scans. So a search runs under a small limit and is charged for the worst that the limit allows; if it needs more, the
limit grows. Where that bound gets too dear, a plain pattern, which gives back all that it scans, runs as one attempt
that the limit does measure. Any other runs with a callout at each item, and pays as it goes.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import pcre2  # type: ignore[import-untyped]

from kuntur.classad.limits import MAX_STEPS, REGEX_TOO_SLOW, LimitError
from kuntur.classad.state import State

Match = Any  # pcre2 has no type hints.

_FLAGS = {"i": pcre2.IGNORECASE, "m": pcre2.MULTILINE, "s": pcre2.DOTALL, "x": pcre2.VERBOSE}
_AUTO_CALLOUT = 0x4
_LIMIT_ERRORS = (-47, -53, -63)  # Match limit, depth limit and heap limit.
_HEAP_KILOBYTES = 16_000
_MATCH_LIMITS = (16, 128, 1024, 8192, 65536)
_TOTAL_MATCH_LIMITS = (30_000, 300_000, 3_000_000)
_DEAREST_BOUND = MAX_STEPS // 32
_STEPS_PER_CALLOUT = 16
_STEPS_PER_COPIED_GROUP = 250  # PCRE2 compiles (x){900} as 900 copies.
STEPS_PER_MATCH = 8
_SETTINGS = re.compile(rb"(?>(?:\(\*[A-Z_]++(?:=\d++)?\))*)")
_HEX_ESCAPE = re.compile(rb"(?s)\\(?:x\{0*([\da-fA-F]{1,2})\}|x([\da-fA-F]{1,2})|.)")
_SCANS_IN_PLACE = re.compile(rb"\{\s*\d{3}|\\[1-9gkX]|P=")  # Counted repeats and back references.
_NOT_PLAIN = re.compile(_SCANS_IN_PLACE.pattern + rb"|\(\*|\(\?(?![ims]*[:)])|[*+?}]\+|\\[QEK]")


class PatternError(Exception):
    """The pattern is not valid, or cannot be matched against that subject."""


def _compile(pattern: bytes, options: str, settings: bytes, callout: Callable[[Any], int] | None = None) -> Any:
    # The last setting of a limit wins, so the pattern's own must go.
    start = _SETTINGS.match(pattern)
    assert start is not None
    kept = re.sub(rb"\(\*LIMIT_\w+=\d+\)", b"", start[0])
    # The binding reads \x as JavaScript does: with exactly two digits.
    body = _HEX_ESCAPE.sub(lambda m: b"\\x" + m[m.lastindex].zfill(2) if m.lastindex else m[0], pattern[start.end() :])
    flags = sum(flag for letter, flag in _FLAGS.items() if letter in options) | (_AUTO_CALLOUT if callout else 0)
    settings += b"(*LIMIT_HEAP=%d)" % _HEAP_KILOBYTES
    return pcre2.compile(settings + kept + body, flags, jit=False, callout=callout)


@lru_cache(maxsize=512)
def _limited(pattern: bytes, options: str, limit: int) -> Any:
    try:
        return _compile(pattern, options, b"(*LIMIT_MATCH=%d)" % limit)
    except pcre2.PatternError as error:
        raise PatternError(error.msg) from None


def check(pattern: bytes, options: str) -> None:
    _limited(pattern, options, _MATCH_LIMITS[0])


def _run(state: State, compiled: Any, subject: bytes, every: bool) -> list[Match]:
    if not every:
        match = compiled.search(subject)
        return [] if match is None else [match]
    found = []
    for match in compiled.finditer(subject):
        state.spend(STEPS_PER_MATCH + len(compiled.pattern) // 8)
        found.append(match)
    return found


def _attempts(pattern: bytes, options: str, length: int, every: bool) -> Iterator[tuple[bytes, int, int]]:
    """Ever dearer ways to search: a pattern, its match limit, and the most steps that it could take."""
    worst_per_unit = (length + 1) * (32 + length + len(pattern) // 8)
    for limit in _MATCH_LIMITS:
        if (steps := limit * worst_per_unit // 2048) <= _DEAREST_BOUND:
            yield pattern, limit, steps
    if not every and "x" not in options and not _NOT_PLAIN.search(pattern):
        check(pattern, options)
        single_attempt = rb"(*NO_AUTO_POSSESS)\A(?s:.*?)\K(?:%s)" % pattern
        for limit in _TOTAL_MATCH_LIMITS:
            yield single_attempt, limit, limit * (32 + len(pattern) // 8) // 1024


def search(state: State, pattern: bytes, options: str, subject: bytes, every: bool = False) -> list[Match]:
    """The first match, or every one. `options` holds only letters of "imsx"."""
    to_compile = len(pattern) // 8 + (_STEPS_PER_COPIED_GROUP if b"){" in pattern else 0)
    for attempt, limit, steps in _attempts(pattern, options, len(subject), every):
        if steps + to_compile > state.steps:
            break
        state.spend(steps + to_compile)
        try:
            return _run(state, _limited(attempt, options, limit), subject, every)
        except pcre2.LibraryError as error:
            if error.code not in _LIMIT_ERRORS:
                raise PatternError(error.msg) from None
    return _search_metered(state, pattern, options, subject, every)


def occurs(state: State, pattern: bytes, options: str, subject: bytes) -> bool:
    if (
        pattern.startswith(b".*")
        and pattern[2:3] not in b"?*{"
        and "x" not in options
        and not _NOT_PLAIN.search(pattern)
    ):
        pattern = pattern[2:]  # It changes where a match starts, but not whether there is one.
    return bool(search(state, pattern, options, subject))


def _search_metered(state: State, pattern: bytes, options: str, subject: bytes, every: bool) -> list[Match]:
    state.steps -= len(pattern) + len(subject) // 64
    if state.steps < 0:
        raise LimitError(REGEX_TOO_SLOW)
    check(pattern, options)
    toll = _STEPS_PER_CALLOUT + len(pattern) // 256 + (len(subject) // 256 if _SCANS_IN_PLACE.search(pattern) else 0)
    place = 0

    def pay(callout: Any) -> int:
        nonlocal place
        last, place = place, callout.span()[1]
        state.steps -= toll + abs(place - last) // 128
        return int(pcre2.CalloutReturn.PASS if state.steps >= 0 else pcre2.CalloutReturn.ABORT)

    try:
        found = _run(state, _compile(pattern, options, b"", pay), subject, every)
    except pcre2.LibraryError:  # With its callouts the pattern is too large, or it needs too much memory.
        raise LimitError(REGEX_TOO_SLOW) from None
    if state.steps < 0:
        raise LimitError(REGEX_TOO_SLOW)
    return found


def groups_of(match: Match) -> list[bytes]:
    """The whole match and the groups that \\1 to \\9 can name, up to the last that took part."""
    groups = [match[number] for number in range(match.re.groups + 1)]
    while groups[-1] is None:
        groups.pop()
    return [group or b"" for group in groups[:10]]
