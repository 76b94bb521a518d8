"""A hot expression becomes one Python function.

None of the expression's text enters the source: its names and constants are globals called k0, k1 and so on.
What is rare, such as nested ads, is handed to the interpreter from within the function.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from kuntur.classad import interpreter
from kuntur.classad.ad import ClassAd, Value
from kuntur.classad.expr import LARGE_COST, Expr, PendingList
from kuntur.classad.functions import Form, Function, find_function
from kuntur.classad.limits import MAX_REFERENCE_DEPTH
from kuntur.classad.nodes import Call, Chain, Conditional, Literal, Node, Reference, Unary, ungrouped
from kuntur.classad.operators import UNARY, truth
from kuntur.classad.scope import AD_NAMES, CLOCK_NAME, Scope
from kuntur.classad.shortcuts import Operand, is_singleton, shortcuts
from kuntur.classad.state import State
from kuntur.classad.tables import Table, tabulated
from kuntur.classad.values import ERROR, UNDEFINED

if TYPE_CHECKING:
    from kuntur.classad.expr import Code

# Python's compiler takes about 10 ms for a thousand lines, and refuses 20 nested loops or 100 indents.
_MOST_LINES = 2000
_MOST_LOOPS = 18
_MOST_LEVELS = 40
_SIDES = {"my": "my, target", "target": "target, my"}


class _TooBig(Exception):
    pass


def _call(function: Function, arguments: list[Value], state: State, depth: int) -> Value:
    if PendingList in map(type, arguments):
        return interpreter.call(function, arguments, Scope(None, None, state, depth))
    return function.call(arguments, state)


_RUNTIME: dict[str, object] = {
    "EMPTY": {},
    "ERROR": ERROR,
    "UNDEFINED": UNDEFINED,
    "NO_AD": ClassAd(),
    "Expr": Expr,
    "Scope": Scope,
    "binary": interpreter.binary,
    "call": _call,
    "evaluate": interpreter.evaluate,
    "truth": truth,
}


def compile_expr(expr: Expr) -> Code:
    writer = _Writer()
    try:
        source = writer.function(expr)
    except _TooBig:
        return partial(interpreter.interpret, expr)
    exec(compile(source, "<classad>", "exec"), writer.globals)
    code: Code = writer.globals.pop("run")  # type: ignore[assignment]
    return code


class _Writer:
    def __init__(self) -> None:
        self.globals = dict(_RUNTIME)
        self._lines: list[str] = []
        self._sides: set[str] = set()
        self._indent = self._loops = self._levels = self._variables = 0

    def function(self, expr: Expr) -> str:
        self._emit(f"return {self._value(expr.node)}")
        admit = f"{self._global(expr.admit)}(state, depth)"
        if expr.cost() < LARGE_COST:
            charge = f"state.steps = n = state.steps - {expr.cost()}"
            opening = [charge, f"if n < 0 or depth > {MAX_REFERENCE_DEPTH}: {admit}"]
        else:
            opening = [admit]
        if self._sides:
            opening.append("if my is None: my = NO_AD")
        for side in sorted(self._sides):
            opening += [
                f"if {side} is None: {side}_own = {side}_rest = EMPTY",
                "else:",
                f" {side}_own = {side}.own; p = {side}.parent",
                f" {side}_rest = EMPTY if p is None else p.own if p.parent is None else p",
            ]
        return "\n ".join(["def run(my, target, state, depth):", *opening, *self._lines])

    def _emit(self, *lines: str) -> None:
        self._lines += [" " * self._indent + line for line in lines]
        if len(self._lines) > _MOST_LINES:
            raise _TooBig

    @contextmanager
    def _block(self, heading: str) -> Iterator[None]:
        self._emit(heading)
        self._indent += 1
        yield
        self._indent -= 1

    def _global(self, thing: object) -> str:
        name = f"k{len(self.globals)}"
        self.globals[name] = thing
        return name

    def _variable(self, source: str | None = None) -> str:
        self._variables += 1
        name = f"v{self._variables}"
        if source is not None:
            self._emit(f"{name} = {source}")
        return name

    def _value(self, node: Node) -> str:
        return self._resolved(self._operand(node))

    def _resolved(self, operand: Operand) -> str:
        self._emit(*operand.unresolved)
        return operand.name

    def _operand(self, node: Node) -> Operand:
        self._levels += 1
        if self._levels > _MOST_LEVELS:
            raise _TooBig
        operand = self._translate(ungrouped(node))
        self._levels -= 1
        return operand

    def _translate(self, node: Node) -> Operand:
        if isinstance(node, Literal):
            return Operand(self._global(node.value), node.value)
        if isinstance(node, Reference) and node.key not in AD_NAMES:
            return self._reference(node)
        if isinstance(node, Chain):
            return self._chain(node)
        if isinstance(node, Conditional) and node.then is not None:
            return self._conditional(node.test, node.then, node.otherwise)
        if isinstance(node, Unary):
            value = self._value(node.operand)
            general = f"{self._global(UNARY[node.operator])}({value})"
            usual = f"not {value} if type({value}) is bool else " if node.operator == "!" else ""
            return Operand(self._variable(usual + general))
        if isinstance(node, Table):
            return Operand(self._variable(f"{self._global(node.look_up)}({self._value(node.reference)})"))
        return self._call(node) if isinstance(node, Call) else self._interpreted(node)

    def _interpreted(self, node: Node) -> Operand:
        return Operand(self._variable(f"evaluate({self._global(node)}, Scope(my, target, state, depth))"))

    def _load(self, side: str, key: str) -> str:
        self._sides.add(side)
        return f"{side}_own[{key}] if {key} in {side}_own else {side}_rest.get({key})"

    def _reference(self, node: Reference) -> Operand:
        key = self._global(node.key)
        side = "target" if node.scope == "target" else "my"
        v = self._variable(self._load(side, key))

        def run(side: str) -> str:
            return f"type({v}) is Expr: {v} = ({v}.code or {v}.warm_up)({_SIDES[side]}, state, depth + 1)"

        if node.key == CLOCK_NAME:
            missing = [f" {v} = UNDEFINED if {side} is None else state.clock()"]
        elif node.scope:
            missing = [f" {v} = UNDEFINED"]
        else:
            missing = [
                f" {v} = {self._load('target', key)}",
                f" if {v} is None: {v} = UNDEFINED",
                f" elif {run('target')}",
            ]
        return Operand(v, unresolved=(f"if {v} is None:", *missing, f"elif {run(side)}"))

    def _chain(self, node: Chain) -> Operand:
        operands = tabulated(node)
        if node.rest[0][0] in ("&&", "||"):
            return self._logic([operand for _, operand in operands], neutral=node.rest[0][0] == "&&")
        left = self._operand(operands[0][1])
        for symbol, operand in operands[1:]:
            if symbol == "?:":
                left = Operand(self._variable(self._resolved(left)))
                with self._block(f"if {left.name} is UNDEFINED:"):
                    self._emit(f"{left.name} = {self._value(operand)}")
            else:
                left = self._binary(symbol, left, self._operand(operand))
        return left

    def _binary(self, symbol: str, left: Operand, right: Operand) -> Operand:
        if symbol in ("=?=", "=!=") and (is_singleton(left) or is_singleton(right)):
            test = "is" if symbol == "=?=" else "is not"
            return Operand(self._variable(f"{self._resolved(left)} {test} {self._resolved(right)}"))
        cases = shortcuts(symbol, left, right)
        general = "".join([f"{value} if {test} else " for test, value in cases])
        general += f"binary({self._global(symbol)}, {left.name}, {right.name}, state)"
        result = self._variable()
        slow = [*left.unresolved, *right.unresolved, f"{result} = {general}"]
        early = [case for case in cases if "UNDEFINED" not in case[0]] if len(slow) > 1 else []
        self._emit(*[f"{'el' * bool(n)}if {test}: {result} = {value}" for n, (test, value) in enumerate(early)])
        self._emit(*(["else:", *[" " + line for line in slow]] if early else slow))
        return Operand(result)

    def _logic(self, operands: list[Node], neutral: bool) -> Operand:
        result = self._variable(str(neutral))
        self._loops += 1
        if self._loops > _MOST_LOOPS:
            raise _TooBig
        with self._block("while True:"):
            for node in operands:
                operand = self._operand(node)
                with self._block(f"if {operand.name} is not {neutral}:"):
                    value = self._resolved(operand)
                    self._emit(
                        f"n = {value} if type({value}) is bool or {value} is UNDEFINED else truth({value})",
                        f"if n is not {neutral}:",
                        f" {result} = n",
                        " if n is not UNDEFINED: break",
                    )
            self._emit("break")
        self._loops -= 1
        return Operand(result)

    def _conditional(self, test: Node, then: Node, otherwise: Node) -> Operand:
        value = self._value(test)
        result = self._variable(f"{value} if type({value}) is bool else truth({value})")
        for heading, branch in ((f"if {result} is True:", then), (f"elif {result} is False:", otherwise)):
            with self._block(heading):
                self._emit(f"{result} = {self._value(branch)}")
        return Operand(result)

    def _call(self, node: Call) -> Operand:
        function = find_function(node.key, len(node.arguments))
        if function is None:
            return Operand("ERROR", ERROR)
        if node.key == "ifthenelse":
            return self._conditional(*node.arguments)
        if isinstance(function, Form):
            return self._interpreted(node)
        arguments = ", ".join([self._value(argument) for argument in node.arguments])
        if node.key == "isundefined":
            return Operand(self._variable(f"{arguments} is UNDEFINED"))
        if function.glances:
            state = "state, " if function.takes_state else ""
            return Operand(self._variable(f"{self._global(function.apply)}({state}{arguments})"))
        return Operand(self._variable(f"call({self._global(function)}, [{arguments}], state, depth)"))
