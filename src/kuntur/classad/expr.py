"""Expressions: parsed once, interpreted at first, and compiled once they prove to be hot."""

from __future__ import annotations

from functools import cache

from kuntur.classad import limits
from kuntur.classad.limits import MAX_STEPS, LimitError
from kuntur.classad.meter import METER
from kuntur.classad.nodes import Chain, ListOf, Literal, Node, size, ungrouped
from kuntur.classad.printer import text_of
from kuntur.classad.state import State
from kuntur.classad.values import ERROR

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.classad.ad import ClassAd, Value
    from kuntur.classad.references import Mentions
    from kuntur.classad.scope import Scope
    from kuntur.classad.specializer import Matcher

    Code = Callable[[ClassAd | None, ClassAd | None, State, int], Value]

_RUNS_BEFORE_COMPILING = 40
_RUNS_BEFORE_COMPILING_LARGE = 3
_STEPS_PER_REFERENCE = 8
LARGE_COST = 1000
_CACHE_CHARACTERS = 4 << 20
_CACHE_ENTRY_CHARACTERS = 200


class Expr:
    """An immutable expression. Two are equal when they print the same."""

    __slots__ = ("_cost", "_runs", "_source", "_text", "code", "matchers", "mentions", "misses", "node")

    def __init__(self, node: Node, source: str | None = None) -> None:
        self.node = node
        self.code: Code | None = None
        self.mentions: Mentions | None = None
        self.matchers: tuple[Matcher, ...] = ()  # When this is a job's Requirements: its specialised matches,
        self.misses = 0  # and how many matches fitted none of them.
        self._source = source
        self._text: str | None = None
        self._cost = 0
        self._runs = 0

    def __str__(self) -> str:
        if self._text is None:
            self._text = text_of(self.node)
        return self._text

    def __repr__(self) -> str:
        return f"parse({str(self)!r})"

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Expr) and str(self) == str(other))

    def __hash__(self) -> int:
        return hash(self._text or str(self))

    def __reduce__(self) -> tuple[Callable[[str], Expr], tuple[str]]:
        return parse, (self.wire_text(),)

    def evaluate(self, my: ClassAd | None = None, target: ClassAd | None = None, now: float | None = None) -> Value:
        """Never raises. `now` stands in for the clock."""
        value, steps = self.evaluate_counting(my, target, now)
        METER.steps += steps
        return value

    def evaluate_counting(
        self, my: ClassAd | None = None, target: ClassAd | None = None, now: float | None = None
    ) -> tuple[Value, int]:
        """The value and the steps that it took, which are MAX_STEPS if a limit ended it."""
        state = State()
        state.steps = MAX_STEPS
        state.now = now
        try:
            value = (self.code or self.warm_up)(my, target, state, 0)
        except LimitError:
            return ERROR, MAX_STEPS
        except RecursionError:
            return self._evaluate_with_care(my, target, now)[0], MAX_STEPS
        if type(value) is PendingList:
            return self._evaluate_with_care(my, target, now)[0], MAX_STEPS
        return value, MAX_STEPS - state.steps + state.free_steps

    def limit_passed(
        self, my: ClassAd | None = None, target: ClassAd | None = None, now: float | None = None
    ) -> str | None:
        """A sentence that names the limit which makes the value ERROR, or None if no limit does."""
        return self._evaluate_with_care(my, target, now)[1]

    def _evaluate_with_care(
        self, my: ClassAd | None, target: ClassAd | None, now: float | None
    ) -> tuple[Value, str | None]:
        from kuntur.classad.interpreter import interpret_fully

        state = State()
        state.steps = MAX_STEPS
        state.now = now
        try:
            return limits.with_deep_stack(interpret_fully, self, my, target, state), None
        except LimitError as error:
            return ERROR, str(error)
        except RecursionError:
            return ERROR, limits.TOO_NESTED

    def warm_up(self, my: ClassAd | None, target: ClassAd | None, state: State, depth: int) -> Value:
        """Stands in for `code`. Compiling costs as much as dozens of runs, which a command never reaches."""
        self._runs += 1
        if self._runs >= (_RUNS_BEFORE_COMPILING if self._cost < LARGE_COST else _RUNS_BEFORE_COMPILING_LARGE):
            return self.compile()(my, target, state, depth)
        return _interpreter()(self, my, target, state, depth)

    def compile(self) -> Code:
        from kuntur.classad.compiler import compile_expr

        self.code = compile_expr(self)
        return self.code

    def cost(self) -> int:
        """The steps that one run is charged, whichever branches it takes."""
        if not self._cost:
            self._cost = _STEPS_PER_REFERENCE + size(self.node)
        return self._cost

    def admit(self, state: State, depth: int) -> None:
        """Charge for a run, or refuse it."""
        if depth > limits.MAX_REFERENCE_DEPTH:
            raise LimitError(limits.TOO_MANY_REFERENCES)
        cost = self._cost or self.cost()
        if cost < LARGE_COST:
            state.spend(cost)
        else:
            state.spend_on_repeat(self, cost)

    def stored(self) -> Value | Expr:
        """What an ad keeps: a literal's plain value, or else the expression."""
        return self.node.value if isinstance(self.node, Literal) else self

    def wire_text(self) -> str:
        """Printing adds spaces, so an expression near the limit of length travels as it was written."""
        text = str(self)
        return self._source if self._source and len(text) > limits.MAX_TEXT else text


class PendingList(list["Value"]):
    """A list whose items are evaluated when something asks for them. It never leaves an evaluation."""

    __slots__ = ("node", "scope")

    def __init__(self, node: ListOf, scope: Scope) -> None:
        self.node = node
        self.scope = scope


@cache
def _interpreter() -> Callable[[Expr, ClassAd | None, ClassAd | None, State, int], Value]:
    from kuntur.classad.interpreter import interpret

    return interpret


class _Cache(dict[str, Expr]):
    """Bounded by the size of its texts; the oldest half goes when it is full."""

    characters = 0

    def __missing__(self, text: str) -> Expr:
        from kuntur.classad.parser import parse_tree

        if self.characters > _CACHE_CHARACTERS:
            for old in list(self)[: len(self) // 2 + 1]:
                self.characters -= len(old) + _CACHE_ENTRY_CHARACTERS
                self.pop(old, None)
        expr = self[text] = Expr(parse_tree(text, new_syntax=False), text)
        self.characters += len(text) + _CACHE_ENTRY_CHARACTERS
        return expr


_CACHE = _Cache()


def parse(text: str) -> Expr:
    """Read old syntax, as in submit files and configs. Raises ParseError."""
    return _CACHE[text]


def parse_new(text: str) -> Expr:
    """Read new syntax, whose strings have C's escapes. Raises ParseError."""
    from kuntur.classad.parser import parse_tree

    return Expr(parse_tree(text, new_syntax=True))


def unparse(value: Value | Expr, new_syntax: bool = False) -> str:
    if isinstance(value, Expr):
        return text_of(value.node, new_syntax) if new_syntax else str(value)
    return text_of(value, new_syntax)


def wire_form(value: Value | Expr) -> bool | int | float | str | tuple[str]:
    plain = value.stored() if isinstance(value, Expr) else value
    if isinstance(plain, (str, int)) or (isinstance(plain, float) and plain - plain == 0):
        return plain
    return (value.wire_text() if isinstance(value, Expr) else text_of(value),)


def conjuncts(expr: Expr) -> list[Expr]:
    """The clauses that && joins, however they are grouped, without their own parentheses."""
    clauses = []
    pending = [expr.node]
    while pending:
        node = ungrouped(pending.pop())
        if isinstance(node, Chain) and node.rest[0][0] == "&&":
            pending += reversed(node.children())
        else:
            clauses.append(expr if node is expr.node else Expr(node))
    return clauses
