"""What a constraint requires of a job's id, owner and dates, so that the history's indexes can find its jobs."""

import math
from dataclasses import dataclass, field

from kuntur.classad import ClassAd, Expr, conjuncts, reads
from kuntur.classad.nodes import Chain, Node, Reference, ungrouped
from kuntur.classad.values import lower
from kuntur.store.schema import DATES

_MIRRORED = {"==": "==", "=?=": "=?=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
_ID_COLUMNS = {"clusterid": "cluster_id", "procid": "proc_id"}
_DATE_NAMED = {name.lower(): name for name in DATES}
_MOST_CLAUSES = 20
_COSTLIEST_CLAUSE = 50


@dataclass
class Hints:
    """Every job that meets the constraint meets these. The reverse need not hold."""

    ids: dict[str, int] = field(default_factory=dict)
    """By column."""
    owner: str | None = None
    """A name or name@domain, in lower case."""
    dates: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By attribute: the earliest and the latest, both included."""

    def admits_owner(self, owner: str) -> bool:
        return self.owner in (None, lower(owner), lower(owner.rpartition("@")[0]))


def hints_in(constraint: Expr | None, now: float) -> Hints:
    hints = Hints()
    for clause in conjuncts(constraint)[:_MOST_CLAUSES] if constraint else ():
        node = clause.node
        if isinstance(node, Chain) and len(node.rest) == 1 and clause.cost() <= _COSTLIEST_CLAUSE:
            symbol, right = node.rest[0]
            if symbol in _MIRRORED:
                _note(hints, ungrouped(node.first), symbol, right, now)
                _note(hints, ungrouped(right), _MIRRORED[symbol], node.first, now)
    # A job that never completed has no such date of its own, and may show its cluster's 0.
    hints.dates = {name: span for name, span in hints.dates.items() if span[0] > 0}
    return hints


def _note(hints: Hints, attribute: Node, symbol: str, other: Node, now: float) -> None:
    if not isinstance(attribute, Reference) or attribute.scope not in ("", "my"):
        return
    read = reads(ClassAd(), [bound := Expr(other)])
    if read.own or read.target or read.random or read.opaque:
        return
    key, value, is_equal = attribute.key, bound.evaluate(now=now), symbol in ("==", "=?=")
    if key in _ID_COLUMNS and is_equal and type(value) is int:
        hints.ids[_ID_COLUMNS[key]] = value
    elif key in ("owner", "user") and is_equal and isinstance(value, str):
        hints.owner = lower(value)
    elif key in _DATE_NAMED and isinstance(value, int | float) and math.isfinite(value):
        earliest, latest = hints.dates.get(_DATE_NAMED[key], (-math.inf, math.inf))
        earliest = earliest if symbol in ("<", "<=") else max(earliest, float(value))
        hints.dates[_DATE_NAMED[key]] = earliest, latest if symbol in (">", ">=") else min(latest, float(value))
