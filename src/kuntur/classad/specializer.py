"""A hot match becomes one Python function, written for ads that are laid out like a sample pair.

The function first checks its assumptions: which ad holds each attribute, that each expression is the same one, and
that each literal has the same type. What follows needs no more checks, has every reference inlined, and is little
more than the comparisons themselves. It assumes no literal's value, and keeps no verdict. When an assumption fails it
returns None, and the caller evaluates in the general way.

As in the compiler, none of an expression's text enters the source.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, NoReturn

from kuntur.classad.ad import ClassAd, Value
from kuntur.classad.assumptions import Assumptions
from kuntur.classad.expr import Expr
from kuntur.classad.functions import Form, find_function
from kuntur.classad.interpreter import binary
from kuntur.classad.limits import MAX_STEPS, SHORT_STRING, LimitError
from kuntur.classad.nodes import Call, Chain, Conditional, Literal, Node, Reference, Unary, ungrouped
from kuntur.classad.operators import UNARY, truth
from kuntur.classad.scope import AD_NAMES, CLOCK_NAME
from kuntur.classad.state import State
from kuntur.classad.tables import Table, tabulated
from kuntur.classad.values import ERROR, INT_MAX, INT_MIN, UNDEFINED, Special, lower

Matcher = Callable[[ClassAd, ClassAd, float | None], bool | None]

_MOST_NODES = 1000
_MOST_LEVELS = 40
_LONGEST_SOURCE = 40_000
_OTHER = {"a": "b", "b": "a"}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_SMALL = 10**9  # Python compares integers of one digit, below 2**30, much faster.


class _Unfit(Exception):
    """These ads cannot be specialised for, or differ from the sample."""


class _Term(NamedTuple):
    """Source whose value always has the type of `sample`. Unless it is a plain name, it may give up instead."""

    source: str
    sample: Value


class _Verdict(NamedTuple):
    """Source for "is true" and for "is false". Neither holds of undefined, which only a `partial` one can be."""

    yes: str
    no: str
    sample: Value
    partial: bool


def _give_up() -> NoReturn:
    raise _Unfit


def _like(sample: Value, value: Value) -> Value:
    return value if _same_type(sample, value) else _give_up()


def _same_type(sample: Value, value: Value) -> bool:
    return value is sample if isinstance(sample, Special) else type(value) is type(sample)


def _folded(text: str) -> str:
    return lower(text) if len(text) < SHORT_STRING else _give_up()


def _new_state(now: float | None) -> State:
    state = State()
    state.steps = MAX_STEPS // 2  # Near the limit, the general way decides.
    state.now = now
    return state


_RUNTIME: dict[str, object] = {
    "ERROR": ERROR,
    "UNDEFINED": UNDEFINED,
    "UNFIT": (_Unfit, KeyError, AttributeError, LimitError),
    "binary": binary,
    "folded": _folded,
    "give_up": _give_up,
    "like": _like,
    "new_state": _new_state,
}


def specialize(a: ClassAd, b: ClassAd, now: float | None) -> Matcher | None:
    """None if the Requirements are too large, or use what only the general way knows."""
    assumptions = Assumptions(a, b, dict(_RUNTIME))
    translator = _Translator(assumptions, now)
    try:
        both = " and ".join([translator.verdict(Reference("Requirements", "my"), side, 0).yes for side in "ab"])
    except (_Unfit, LimitError):
        return None
    opening = assumptions.lines() + ["state = new_state(now)"] * ("state" in both)
    body = "\n  ".join([*opening, f"return {both}"])
    source = f"def match(a, b, now):\n try:\n  {body}\n except UNFIT:\n  return None"
    exec(compile(source, "<classad>", "exec"), assumptions.globals)
    matcher: Matcher = assumptions.globals.pop("match")  # type: ignore[assignment]
    return matcher


class _Translator:
    def __init__(self, assumptions: Assumptions, now: float | None) -> None:
        self._assumptions = assumptions
        self._global = assumptions.add_global
        self._state = _new_state(now)
        self._nodes = 0

    def _inlined(self, node: Node, side: str, level: int) -> tuple[Node | _Term, str]:
        """Follow references to an operation and its side, or to a value."""
        while True:
            self._nodes += 1
            if self._nodes > _MOST_NODES or level > _MOST_LEVELS:
                raise _Unfit
            node = ungrouped(node)
            if not isinstance(node, Reference):
                return node, side
            if node.key in AD_NAMES:
                raise _Unfit
            side = _OTHER[side] if node.scope == "target" else side
            name, found = self._assumptions.load(side, node.key)
            if found is None and node.key == CLOCK_NAME:
                return _Term("state.clock()", 0), side
            if found is None and not node.scope:
                side = _OTHER[side]
                name, found = self._assumptions.load(side, node.key)
            if not isinstance(found, Expr):
                return _Term(name, UNDEFINED if found is None else found), side
            node = found.node

    def verdict(self, subject: Node, side: str, level: int) -> _Verdict:
        node, side = self._inlined(subject, side, level)
        if isinstance(node, Chain) and node.rest[0][0] in ("&&", "||"):
            parts = [self.verdict(operand, side, level + 1) for _, operand in tabulated(node)]
            return _conjunction(parts) if node.rest[0][0] == "&&" else _negation(_conjunction([*map(_negation, parts)]))
        if isinstance(node, Unary) and node.operator == "!":
            return _negation(self.verdict(node.operand, side, level + 1))
        source, sample = node if isinstance(node, _Term) else self._term(node, side, level)
        if sample is UNDEFINED:
            never = "False" if source.isidentifier() else f"({source} is True)"
            return _Verdict(never, never, sample, partial=True)
        if not isinstance(sample, (int, float)):
            raise _Unfit
        return _Verdict(source if type(sample) is bool else f"({source} != 0)", f"(not {source})", truth(sample), False)

    def _term(self, subject: Node, side: str, level: int) -> _Term:
        node, side = self._inlined(subject, side, level)
        term = node if isinstance(node, _Term) else self._operation(node, side, level + 1)
        return term if len(term.source) < _LONGEST_SOURCE else _give_up()

    def _operation(self, node: Node, side: str, level: int) -> _Term:
        if isinstance(node, Literal):
            return _Term(self._global(node.value), node.value)
        if isinstance(node, Chain) and node.rest[0][0] not in ("&&", "||"):
            operands = tabulated(node)
            left = self._term(operands[0][1], side, level + len(operands) - 1)
            for place, (symbol, operand) in enumerate(operands[1:], 1):
                left = self._binary(symbol, left, self._term(operand, side, level + len(operands) - place))
            return left
        if isinstance(node, Chain) or (isinstance(node, Unary) and node.operator == "!"):
            yes, no, sample, partial = self.verdict(node, side, level)
            whole = f"(True if {yes} else False if {no} else UNDEFINED)"
            return self._checked(whole, sample) if partial else _Term(yes, sample)
        if isinstance(node, (Unary, Table)):
            apply = UNARY[node.operator] if isinstance(node, Unary) else node.look_up
            inner = self._term(node.operand if isinstance(node, Unary) else node.reference, side, level)
            return self._checked(f"{self._global(apply)}({inner.source})", apply(inner.sample))
        if isinstance(node, Conditional) and node.then is not None:
            return self._conditional([node.test, node.then, node.otherwise], side, level)
        return self._call(node, side, level) if isinstance(node, Call) else _give_up()

    def _checked(self, source: str, sample: Value) -> _Term:
        return _Term(f"like({self._global(sample)}, {source})", sample)

    def _binary(self, symbol: str, left: _Term, right: _Term) -> _Term:
        if symbol == "?:":
            if left.sample is not UNDEFINED:
                return left
            return right if left.source.isidentifier() else _give_up()
        sample = binary(symbol, left.sample, right.sample, self._state)
        if source := _typed_operation(symbol, left, right, sample):
            return _Term(source, sample)
        return self._checked(f"binary({self._global(symbol)}, {left.source}, {right.source}, state)", sample)

    def _conditional(self, parts: list[Node], side: str, level: int) -> _Term:
        test = self.verdict(parts[0], side, level)
        if test.yes in ("True", "False") and not test.partial:
            return self._term(parts[1 if test.sample else 2], side, level)
        branches = [self._term(parts[1], side, level), self._term(parts[2], side, level), _Term("UNDEFINED", UNDEFINED)]
        sample = branches[2 if test.sample is UNDEFINED else 0 if test.sample else 1].sample
        then, otherwise, neither = (b.source if _same_type(sample, b.sample) else "give_up()" for b in branches)
        unless_undefined = f" if {test.no} else {neither}" if test.partial else ""
        return _Term(f"({then} if {test.yes} else {otherwise}{unless_undefined})", sample)

    def _call(self, node: Call, side: str, level: int) -> _Term:
        function = find_function(node.key, len(node.arguments))
        if function is not None and node.key == "ifthenelse":
            return self._conditional(node.arguments, side, level)
        if function is None or isinstance(function, Form):
            raise _Unfit
        arguments = [self._term(argument, side, level) for argument in node.arguments]
        if node.key == "isundefined":
            return self._binary("=?=", arguments[0], _Term("UNDEFINED", UNDEFINED))
        sample = function.call([argument.sample for argument in arguments], self._state)
        sources = ", ".join([argument.source for argument in arguments])
        return self._checked(f"{self._global(function.call)}([{sources}], state)", sample)


def _negation(verdict: _Verdict) -> _Verdict:
    return _Verdict(verdict.no, verdict.yes, UNARY["!"](verdict.sample), verdict.partial)


def _conjunction(parts: list[_Verdict]) -> _Verdict:
    # After an undefined operand the rest are evaluated too, since an error among them changes the result.
    certain = next((place for place, part in enumerate(parts) if part.partial), len(parts))
    yes = [part.yes for part in parts[:certain]]
    if certain < len(parts):
        yes.append(
            f"all(({', '.join([part.yes for part in parts[certain:]])},))" if parts[certain + 1 :] else parts[-1].yes
        )
    samples = [part.sample for part in parts]
    sample = False if False in samples else UNDEFINED if UNDEFINED in samples else True
    return _Verdict(f"({' and '.join(yes)})", f"({' or '.join([p.no for p in parts])})", sample, certain < len(parts))


def _typed_operation(symbol: str, left: _Term, right: _Term, sample: Value) -> str | None:
    """Source for an operator on operands of these types, if Python has a short way."""
    a, b = left.source, right.source
    kinds = {type(left.sample), type(right.sample)}
    named = a.isidentifier() and b.isidentifier()
    if symbol in ("=?=", "=!="):
        if named and (len(kinds) == 2 or Special in kinds) and kinds <= {Special, bool, int, float, str}:
            return str(sample)
        same_plain_type = len(kinds) == 1 and kinds <= {bool, int, float, str}
        return f"({a} {'==' if symbol == '=?=' else '!='} {b})" if same_plain_type else None
    if named and Special in kinds:
        return "UNDEFINED" if sample is UNDEFINED else "ERROR"
    if symbol in _COMPARISONS and (kinds <= {bool, int} or kinds == {float}):
        return f"({a} {symbol} {b})"
    if symbol in _COMPARISONS and kinds == {int, float}:
        return f"({a} + 0.0 {symbol} {b} + 0.0)"
    if symbol in ("==", "!=") and kinds == {str} and named:
        return f"({'not ' * (symbol == '!=')}({a} == {b} or len({a}) == len({b}) and folded({a}) == folded({b})))"
    if symbol in ("+", "-", "*") and kinds <= {bool, int}:
        return f"(n if -{_SMALL} < (n := {a} {symbol} {b}) < {_SMALL} or {INT_MIN} <= n <= {INT_MAX} else give_up())"
    if symbol == "/" and kinds == {int} and type(sample) is int and b.isidentifier():
        return f"(n // {b} if (n := {a}) >= 0 < {b} else give_up())"
    return None
