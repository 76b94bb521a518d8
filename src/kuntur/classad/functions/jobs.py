"""A job's arguments and environment, between their two syntaxes and lists."""

from __future__ import annotations

import re

from kuntur.classad.ad import Value
from kuntur.classad.functions import function
from kuntur.classad.operators import misfit
from kuntur.classad.state import State
from kuntur.classad.values import ERROR, UNDEFINED

_WORD = re.compile(r"(?>(?:[^ \t\n\r']++|'(?>(?:[^']++|'')*)')+)")
_QUOTED = re.compile(r"'((?>(?:[^']++|'')*))'")
_NEEDS_QUOTES = re.compile(r"[ \t\n\r']+")
_OLD_WORD = re.compile(r"[^ \t\n\r]+")
_OLD_SEPARATORS = "!#$%&*+,-/:;<>?@^`|~\x1f"


def _words(state: State, text: str) -> list[str] | None:
    state.spend(len(text) // 2)
    if text.count("'") % 2:
        return None
    return [_QUOTED.sub(lambda quoted: quoted[1].replace("''", "'"), word) for word in _WORD.findall(text)]


def _joined(state: State, words: list[str]) -> str:
    state.spend(sum(map(len, words)) // 2)
    return " ".join(_NEEDS_QUOTES.sub(lambda run: "'" + run[0].replace("'", "''") + "'", w) or "''" for w in words)


@function("argsToList")
def _arguments_to_list(state: State, text: Value, syntax: Value = 2) -> Value:
    if not isinstance(text, str) or type(syntax) is not int or syntax not in (1, 2):
        return ERROR
    words = _OLD_WORD.findall(text) if syntax == 1 else _words(state, text)
    return ERROR if words is None else list(words)


@function("listToArgs")
def _list_to_arguments(state: State, items: Value, syntax: Value = 2) -> Value:
    if not isinstance(items, list) or type(syntax) is not int or syntax not in (1, 2):
        return ERROR
    words = [item for item in items if isinstance(item, str)]
    if len(words) < len(items):
        return ERROR
    if syntax == 2:
        return _joined(state, words)
    return ERROR if any(word and not _OLD_WORD.fullmatch(word) for word in words) else " ".join(words).lstrip()


def _environment(state: State, settings: list[str]) -> Value:
    by_name = {}
    for setting in settings:
        name, equals, _ = setting.partition("=")
        if not name or not (equals or "$$" in name):
            return ERROR
        by_name[name] = setting
    return _joined(state, [by_name[name] for name in sorted(by_name)])


@function("envV1ToV2")
def _environment_to_new_syntax(state: State, text: Value) -> Value:
    if not isinstance(text, str):
        return misfit(text)
    state.spend(len(text) // 2)
    separator = text[0] if text and text[0] in _OLD_SEPARATORS else ";"
    settings = [setting.lstrip(" \t\r") for setting in text.replace("\n", separator).split(separator)]
    return _environment(state, [setting for setting in settings if setting])


@function("mergeEnvironment")
def _merge_environments(state: State, *texts: Value) -> Value:
    settings = []
    for text in texts:
        words = _words(state, text) if isinstance(text, str) else [] if text is UNDEFINED else None
        if words is None:
            return ERROR
        settings += words
    return _environment(state, settings)
