"""Long runs of tests of one attribute, as in a rank of machines, become one look-up."""

from __future__ import annotations

from kuntur.classad.ad import Value
from kuntur.classad.nodes import Chain, Literal, Node, Reference, ungrouped
from kuntur.classad.operators import misfit
from kuntur.classad.values import lower

_SHORTEST_RUN = 4
_TESTS_JOINED_BY = {"+": ("==", "=?="), "||": ("==", "=?="), "&&": ("!=", "=!=")}


class Table(Node):
    """Stands for terms such as `5 * (Machine == "a")`, of which at most one is hit."""

    __slots__ = ("exact", "hits", "longest", "miss", "reference")

    def __init__(self, reference: Reference, exact: bool, miss: Value) -> None:
        self.reference = reference
        self.exact = exact
        self.miss = miss
        self.hits: dict[str, Value] = {}
        self.longest = 0

    def look_up(self, value: Value) -> Value:
        if not isinstance(value, str):
            return self.miss if self.exact else misfit(value)
        return (
            self.hits.get(value if self.exact else lower(value), self.miss) if len(value) <= self.longest else self.miss
        )


def _with_literal(node: Node) -> tuple[str, Node, Value] | None:
    """The operator, the other operand and the constant of `x OP constant` or `constant OP x`."""
    node = ungrouped(node)
    if not isinstance(node, Chain) or len(node.rest) != 1:
        return None
    symbol, left, right = node.rest[0][0], ungrouped(node.first), ungrouped(node.rest[0][1])
    if isinstance(right, Literal):
        return symbol, left, right.value
    return (symbol, right, left.value) if isinstance(left, Literal) else None


def _row(joiner: str, term: Node) -> tuple[Reference, bool, str, Value] | None:
    """What a term tests, whether case counts, the string it looks for, and its value if it finds that."""
    hit: Value = 1 if joiner == "+" else joiner == "||"
    parts = _with_literal(term)
    if parts and joiner == "+" and parts[0] == "*" and type(parts[2]) is int:
        hit, parts = parts[2], _with_literal(parts[1])
    if parts is None or parts[0] not in _TESTS_JOINED_BY.get(joiner, ()):
        return None
    symbol, reference, text = parts
    if not isinstance(reference, Reference) or not isinstance(text, str):
        return None
    exact = len(symbol) == 3
    return reference, exact, text if exact else lower(text), hit


def tabulated(chain: Chain) -> list[tuple[str, Node]]:
    """The chain's operands, each after its operator, with tables in place of runs. The first operator is unused."""
    first_symbol = chain.rest[0][0]
    runs: list[tuple[Table | None, list[tuple[str, Node]]]] = []
    table = None
    for symbol, term in [("+" if first_symbol == "-" else first_symbol, chain.first), *chain.rest]:
        row = _row(symbol, term)
        if row is None:
            runs.append((table := None, [(symbol, term)]))
            continue
        reference, exact, text, hit = row
        tested = reference.scope, reference.key, exact
        if table is None or text in table.hits or tested != (table.reference.scope, table.reference.key, table.exact):
            table = Table(reference, exact, 0 if symbol == "+" else not hit)
            runs.append((table, []))
        table.hits[text] = hit
        table.longest = max(table.longest, len(text))
        runs[-1][1].append((symbol, term))
    operands: list[tuple[str, Node]] = []
    for table, terms in runs:
        operands += [(terms[0][0], table)] if table and len(terms) >= _SHORTEST_RUN else terms
    return operands
