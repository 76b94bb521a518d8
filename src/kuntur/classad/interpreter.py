"""Evaluation by walking the tree. This defines the language; the compiler only takes short cuts."""

from __future__ import annotations

from kuntur.classad.ad import ClassAd, Value, ad_of
from kuntur.classad.expr import Expr, PendingList
from kuntur.classad.functions import Form, Function, find_function
from kuntur.classad.limits import (
    CHARACTERS_PER_STEP,
    SHORT_STRING,
)
from kuntur.classad.nodes import Call, Chain, Conditional, Group, ListOf, Literal, Node, Path, Record, Reference, Unary
from kuntur.classad.operators import BINARY, UNARY, misfit, truth
from kuntur.classad.printer import WrittenList
from kuntur.classad.scope import Scope
from kuntur.classad.state import State
from kuntur.classad.values import ERROR, UNDEFINED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_STEPS_PER_ITEM = 4


def interpret(expr: Expr, my: ClassAd | None, target: ClassAd | None, state: State, depth: int) -> Value:
    expr.admit(state, depth)
    return _RULES[type(expr.node)](expr.node, Scope(my, target, state, depth))


def interpret_fully(expr: Expr, my: ClassAd | None, target: ClassAd | None, state: State) -> Value:
    """The value with the items of its lists evaluated too."""
    value = interpret(expr, my, target, state, 0)
    if isinstance(value, PendingList):
        value = settled(value, Scope(my, target, state, 0))
        state.weigh(value)
    return value


def evaluate(node: Node, scope: Scope) -> Value:
    return _RULES[type(node)](node, scope)


def settled(value: Value, scope: Scope) -> Value:
    """Evaluate the items of a pending list, and of those in it."""
    if not isinstance(value, PendingList):
        return value
    home = value.scope.at_depth(scope.depth + 1)
    items = WrittenList()
    items.written = value.node
    scope.state.spend(_STEPS_PER_ITEM + sum(value.node.sizes()))
    for node in value.node.items:
        if isinstance(node, ListOf):  # Nesting as written is not a reference.
            items.append(settled(_list(node, value.scope), scope))
        else:
            items.append(settled(evaluate(node, home), home))
    return items


def value_of(found: Value | Expr | None, home: Scope, current: Scope) -> Value:
    """Evaluate an attribute, found from `current`, in the scope that holds it."""
    if not isinstance(found, Expr):
        return UNDEFINED if found is None else found
    if home.outer is None:
        return (found.code or found.warm_up)(home.ad, home.target, current.state, current.depth + 1)
    found.admit(current.state, current.depth + 1)
    return evaluate(found.node, home.at_depth(current.depth + 1))


def _reference(node: Reference, scope: Scope) -> Value:
    found, home = scope.resolve(node.scope, node.key)
    return value_of(found, home, scope)


def binary(symbol: str, left: Value, right: Value, state: State) -> Value:
    if type(left) is str and type(right) is str and len(left) >= SHORT_STRING <= len(right):
        state.spend(min(len(left), len(right)) // CHARACTERS_PER_STEP)
    return BINARY[symbol](left, right)


def _chain(node: Chain, scope: Scope) -> Value:
    value = _RULES[type(node.first)](node.first, scope)
    symbol = node.rest[0][0]
    if symbol in ("&&", "||"):
        return _logic(value, node, scope, decisive=symbol == "||")
    for symbol, operand in node.rest:
        if symbol != "?:":
            value = binary(symbol, value, _RULES[type(operand)](operand, scope), scope.state)
        elif value is UNDEFINED:
            value = evaluate(operand, scope)
    return value


def _logic(first: Value, node: Chain, scope: Scope, decisive: bool) -> Value:
    verdict = truth(first)
    for _, operand in node.rest:
        if verdict is decisive or verdict is ERROR:
            break
        following = truth(_RULES[type(operand)](operand, scope))
        if following is not (not decisive):
            verdict = following
    return verdict


def _conditional(node: Conditional, scope: Scope) -> Value:
    test = evaluate(node.test, scope)
    if node.then is None:
        return evaluate(node.otherwise, scope) if test is UNDEFINED else test
    verdict = truth(test)
    return evaluate(node.then if verdict else node.otherwise, scope) if isinstance(verdict, bool) else verdict


def _call(node: Call, scope: Scope) -> Value:
    function = find_function(node.key, len(node.arguments))
    if isinstance(function, Form):
        return function.apply(scope, *node.arguments)
    if function is None:
        return ERROR
    return call(function, [_RULES[type(argument)](argument, scope) for argument in node.arguments], scope)


def call(function: Function, arguments: list[Value], scope: Scope) -> Value:
    if not function.glances and PendingList in map(type, arguments):
        arguments = [settled(argument, scope) for argument in arguments]
    return function.call(arguments, scope.state)


def _list(node: ListOf, scope: Scope) -> Value:
    return PendingList(node, scope)


def _record(node: Record, scope: Scope) -> Value:
    scope.state.spend(len(node.fields))
    if node.template is None:
        node.template = ad_of(node)
    ad = node.template.copy()
    ad.scope = scope.inside(ad)
    return ad


def _path(node: Path, scope: Scope) -> Value:
    value = evaluate(node.base, scope)
    if isinstance(node.base, Record) and isinstance(node.steps[0], str):  # Nesting as written is not a reference.
        scope = scope.at_depth(scope.depth - 1)
    for step in node.steps:
        value = _select(value, step.lower(), scope) if isinstance(step, str) else _subscript(value, step, scope)
    return value


def _select(value: Value, key: str, scope: Scope) -> Value:
    if isinstance(value, ClassAd):
        found, home = scope.inside(value).find(key)
        return value_of(found, home, scope)
    items = settled(value, scope)
    if not isinstance(items, list):
        return misfit(value)
    scope.state.spend(len(items) * _STEPS_PER_ITEM)
    selected = [settled(_select(item, key, scope), scope) for item in items]
    scope.state.weigh(selected)
    return selected


def _subscript(value: Value, subscript: Node, scope: Scope) -> Value:
    index = evaluate(subscript, scope)
    if isinstance(value, ClassAd) and isinstance(index, str):
        scope.state.weigh(index)
        return value_of(value.get(index), scope.inside(value), scope)
    if not isinstance(value, list) or type(index) is not int:
        return misfit(value, index)
    if not isinstance(value, PendingList):
        return value[index] if 0 <= index < len(value) else ERROR
    if not 0 <= index < len(value.node.items):
        return ERROR
    item = value.node.items[index]
    if isinstance(item, ListOf):
        return _list(item, value.scope)
    scope.state.spend(_STEPS_PER_ITEM + value.node.sizes()[index])
    return evaluate(item, value.scope.at_depth(scope.depth + 1))


_RULES: dict[type, Callable[[Any, Scope], Value]] = {
    Literal: lambda node, scope: node.value,
    Reference: _reference,
    Group: lambda node, scope: _RULES[type(node.inner)](node.inner, scope),
    Unary: lambda node, scope: UNARY[node.operator](evaluate(node.operand, scope)),
    Chain: _chain,
    Conditional: _conditional,
    Call: _call,
    Path: _path,
    ListOf: _list,
    Record: _record,
}
