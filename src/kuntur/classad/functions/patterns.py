"""Regular expressions."""

from __future__ import annotations

import re

from kuntur.classad import regex
from kuntur.classad.ad import Value
from kuntur.classad.functions import function
from kuntur.classad.functions.string_lists import items_of
from kuntur.classad.limits import MAX_STRING, STRING_TOO_LONG, LimitError
from kuntur.classad.operators import misfit
from kuntur.classad.state import State
from kuntur.classad.values import ERROR, UNDEFINED, from_bytes, to_bytes

_GROUP_NUMBER = re.compile(rb"\\(\d)")


def _flags(options: str) -> str:
    return options and "".join([letter for letter in "imsx" if letter in options])


@function("regexp")
def _matches(state: State, pattern: Value, subject: Value, options: Value = "") -> Value:
    if not isinstance(pattern, str) or not isinstance(subject, str) or not isinstance(options, str):
        return misfit(pattern, subject, options)
    try:
        return regex.occurs(state, to_bytes(pattern), _flags(options), to_bytes(subject))
    except regex.PatternError:
        return ERROR


@function("regexpMember")
def any_matches(state: State, pattern: Value, subjects: Value, options: Value = "") -> Value:
    if not isinstance(pattern, str) or not isinstance(subjects, list) or not isinstance(options, str):
        return misfit(pattern, subjects, options)
    options = _flags(options)
    for subject in subjects:
        if not isinstance(subject, str) and subject is not UNDEFINED:
            return ERROR
        state.spend(regex.STEPS_PER_MATCH + len(pattern) // 8)
        if _matches(state, pattern, subject, options) is True:
            return True
    return UNDEFINED if UNDEFINED in subjects else False


@function("stringList_regexpMember")
def _any_item_matches(
    state: State, pattern: Value, text: Value, separators: Value = ", ", options: Value = ""
) -> Value:
    if not isinstance(text, str) or not isinstance(separators, str) or not isinstance(options, str):
        return ERROR
    if not isinstance(_matches(state, pattern, "", options.lower()), bool):
        return ERROR
    items = items_of(state, text, separators)
    return any_matches(state, pattern, list(items), options.lower()) if items else UNDEFINED


@function("regexps")
def _substitute(state: State, pattern: Value, subject: Value, template: Value, options: Value = "") -> Value:
    """Option f keeps what lies outside the match, and g goes on after the first one."""
    if not (isinstance(pattern, str) and isinstance(subject, str) and isinstance(template, str)):
        return misfit(pattern, subject, template, options)
    if not isinstance(options, str):
        return misfit(options)
    data, keep = to_bytes(subject), "f" in options
    try:
        matches = regex.search(state, to_bytes(pattern), _flags(options), data, every="g" in options)
    except regex.PatternError:
        return ERROR
    if "g" in options and matches and matches[-1].start() == len(data):
        return ERROR  # HTCondor cannot step past an empty match at the end.
    parts = _GROUP_NUMBER.split(to_bytes(template))  # Text and group numbers, by turns.
    output = bytearray()
    done = 0
    for match in matches:
        groups = regex.groups_of(match)
        state.spend(len(parts) + len(match[0]) * len(groups) // 256)
        output += data[done : match.start()] * keep
        done = match.end()
        for place, part in enumerate(parts):
            if place % 2 and int(part) >= len(groups):
                return ERROR
            output += groups[int(part)] if place % 2 else part
            if len(output) > MAX_STRING:
                raise LimitError(STRING_TOO_LONG)
    state.spend(len(output) // 16)
    return from_bytes(bytes(output) + data[done:] * keep)


@function("replace")
def _replace(state: State, pattern: Value, subject: Value, template: Value, options: Value = "") -> Value:
    return _substitute(state, pattern, subject, template, options + "f" if isinstance(options, str) else options)


@function("replaceAll")
def _replace_all(state: State, pattern: Value, subject: Value, template: Value, options: Value = "") -> Value:
    return _substitute(state, pattern, subject, template, options + "fg" if isinstance(options, str) else options)
