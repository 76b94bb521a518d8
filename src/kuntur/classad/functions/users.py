"""What the site knows about a user."""

from __future__ import annotations

import pwd
from functools import lru_cache

from kuntur.classad.ad import Value
from kuntur.classad.functions import function
from kuntur.classad.functions.string_lists import items_of
from kuntur.classad.operators import misfit
from kuntur.classad.state import State
from kuntur.classad.usermaps import look_up
from kuntur.classad.values import ERROR, UNDEFINED, lower

_STEPS_PER_ACCOUNT = 20_000  # The account database may be across a network.
_LONGEST_USER_NAME = 256


@function("userMap")
def _user_map(
    state: State, map_name: Value, user: Value, preferred: Value | None = None, default: Value = UNDEFINED
) -> Value:
    if not isinstance(map_name, str) or not isinstance(user, str):
        return ERROR if ERROR in (map_name, user) else default
    result = look_up(state, map_name, user)
    if result is None or preferred is None:
        return default if result is None else result
    choices = items_of(state, result, ",")
    wanted = lower(preferred) if isinstance(preferred, str) else None
    return next((choice for choice in choices if lower(choice) == wanted), choices[0] if choices else default)


@lru_cache(maxsize=4096)
def _home_of(user: str) -> str:
    try:
        return pwd.getpwnam(user).pw_dir
    except (KeyError, ValueError):
        return ""


@function("userHome")
def _user_home(state: State, user: Value, default: Value = UNDEFINED) -> Value:
    fallback = default if isinstance(default, str) and default else None
    if not isinstance(user, str):
        return fallback or misfit(user)
    state.spend(_STEPS_PER_ACCOUNT)
    return (len(user) <= _LONGEST_USER_NAME and _home_of(user)) or fallback or UNDEFINED
