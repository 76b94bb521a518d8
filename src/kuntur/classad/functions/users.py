"""What the site knows about a user."""

from __future__ import annotations

from kuntur.classad.ad import Value
from kuntur.classad.functions import function
from kuntur.classad.functions.string_lists import items_of
from kuntur.classad.state import State
from kuntur.classad.usermaps import look_up
from kuntur.classad.values import ERROR, UNDEFINED, lower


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


@function("userHome")
def _user_home(user: Value, default: Value = UNDEFINED) -> Value:
    """As HTCondor's is by default: it never asks the account database, which may be slow to answer."""
    if isinstance(default, str) and default:
        return default
    return UNDEFINED if isinstance(user, str) or user is UNDEFINED else ERROR
