"""Strings that hold lists, such as "a, b, c"."""

from __future__ import annotations

from kuntur.classad.ad import Value
from kuntur.classad.functions import function
from kuntur.classad.functions.kinds import leading_number
from kuntur.classad.operators import misfit
from kuntur.classad.state import State
from kuntur.classad.values import ERROR, UNDEFINED, lower, truncate

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_SPACE = " \t\n\r\f\v"
_MEMBER_SEPARATORS = ", \t\r\n"
_STEPS_PER_NUMBER = 4


def _pieces(state: State, text: str, separators: str) -> list[str]:
    if not separators:
        return [text] if text else []
    state.spend(len(separators))
    pieces = text.translate(dict.fromkeys(map(ord, separators), separators[0])).split(separators[0])
    state.spend(len(pieces) // 4)
    return [piece for piece in pieces if piece]


def items_of(state: State, text: str, separators: str) -> list[str]:
    """Without the space around them, and without empty ones."""
    return [item for piece in _pieces(state, text, separators) if (item := piece.strip(_SPACE))]


@function("stringListSize")
def _size(state: State, text: Value, separators: Value = ", ") -> Value:
    return len(items_of(state, text, separators)) if isinstance(text, str) and isinstance(separators, str) else ERROR


def _total(numbers: list[float]) -> float:
    total = 0.0
    for number in numbers:  # sum() corrects for rounding in newer Pythons, and HTCondor does not.
        total += number
    return total


def _summary(summarise: Callable[[list[float]], float], if_empty: Value) -> Callable[..., Value]:
    def apply(state: State, text: Value, separators: Value = ", ") -> Value:
        if not isinstance(text, str) or not isinstance(separators, str):
            return ERROR
        items = items_of(state, text, separators)
        state.spend(len(items) * _STEPS_PER_NUMBER)
        numbers = [number for number in map(leading_number, items) if number is not None]
        if len(numbers) < len(items):
            return ERROR
        if not numbers:
            return if_empty
        return summarise(numbers) if "".join(items).strip("+-0123456789") else truncate(summarise(numbers))

    return apply


function("stringListSum")(_summary(_total, 0.0))
function("stringListAvg")(_summary(lambda numbers: _total(numbers) / len(numbers), 0.0))
function("stringListMin")(_summary(min, UNDEFINED))
function("stringListMax")(_summary(max, UNDEFINED))


def _search(subset: bool, fold: Callable[[str], str]) -> Callable[..., Value]:
    def apply(state: State, wanted: Value, text: Value, separators: Value = _MEMBER_SEPARATORS) -> Value:
        neither = wanted is UNDEFINED and text is UNDEFINED
        wanted = "" if wanted is UNDEFINED else wanted
        text = "" if text is UNDEFINED else text
        separators = _MEMBER_SEPARATORS if separators is UNDEFINED else separators
        if not isinstance(wanted, str) or not isinstance(text, str) or not isinstance(separators, str):
            return ERROR
        if neither:
            return UNDEFINED
        items = set(map(fold, items_of(state, text, separators)))
        if not subset:
            return fold(wanted) in items
        needed = items_of(state, wanted, separators)
        return items.issuperset(map(fold, needed)) if needed else not wanted

    return apply


function("stringListMember")(_search(False, str))
function("stringListIMember")(_search(False, lower))
function("stringListSubsetMatch")(_search(True, str))
function("stringListISubsetMatch")(_search(True, lower))


@function("stringListsIntersect")
def _intersect(state: State, left: Value, right: Value, separators: Value = "") -> Value:
    if not isinstance(left, str) or not isinstance(right, str) or not isinstance(separators, str):
        return misfit(left, right, separators)
    separators = separators or " ,"
    return not set(_pieces(state, left, separators)).isdisjoint(_pieces(state, right, separators))
