"""Where a name is looked up."""

from __future__ import annotations

from kuntur.classad.ad import ClassAd, Value
from kuntur.classad.expr import Expr
from kuntur.classad.limits import MAX_REFERENCE_DEPTH, TOO_MANY_REFERENCES, LimitError
from kuntur.classad.state import State

# Names that mean something even when no ad has them.
AD_NAMES = frozenset(("my", "self", "parent", "root", "toplevel", "target", "other"))
CLOCK_NAME = "currenttime"

_NO_AD = ClassAd()


class Scope:
    """An ad, the ads around it, and the other side of the match. `depth` counts the references followed so far."""

    __slots__ = ("ad", "depth", "outer", "sees_target", "state", "target")

    def __init__(
        self, ad: ClassAd | None, target: ClassAd | None, state: State, depth: int, outer: Scope | None = None
    ) -> None:
        self.ad = _NO_AD if ad is None else ad
        self.target = target
        self.state = state
        self.depth = depth
        self.outer = outer
        self.sees_target = outer is None

    def at_depth(self, depth: int) -> Scope:
        if depth > MAX_REFERENCE_DEPTH:
            raise LimitError(TOO_MANY_REFERENCES)
        scope = Scope(self.ad, self.target, self.state, depth, self.outer)
        scope.sees_target = self.sees_target
        return scope

    def other_side(self) -> Scope:
        return Scope(self.target, self.root().ad, self.state, self.depth)

    def root(self) -> Scope:
        scope = self
        while scope.outer is not None:
            self.state.spend(1)
            scope = scope.outer
        return scope

    def inside(self, ad: ClassAd) -> Scope:
        """The scope of an ad that is a value: where it was written, or else here."""
        home: Scope | None = getattr(ad, "scope", None)
        if home is None:
            return Scope(ad, self.target, self.state, self.depth, self)
        return Scope(ad, home.target, self.state, self.depth, home.outer)

    def as_value(self) -> ClassAd:
        view = ClassAd(None, self.ad)
        view.scope = self
        return view

    def find(self, key: str) -> tuple[Value | Expr | None, Scope]:
        """An attribute of this ad or one around it, and the scope to evaluate it in."""
        scope = self
        while True:
            found = scope.ad.get(key)
            if found is not None:
                return found, scope
            if key in AD_NAMES and (scope.outer is None or key not in ("target", "other")):
                return scope._named_ad(key), scope
            if key == CLOCK_NAME:
                return self.state.clock(), scope
            if scope.outer is None:
                return None, scope
            self.state.spend(1)
            scope = scope.outer

    def resolve(self, scope_name: str, key: str) -> tuple[Value | Expr | None, Scope]:
        """What a reference with that prefix stands for."""
        if scope_name == "target":
            return (None, self) if self.target is None else self.other_side().find(key)
        found, home = (self.root() if scope_name == "root" else self).find(key)
        if found is None and not scope_name and self.sees_target and self.target is not None:
            return self.other_side().find(key)
        return found, home

    def _named_ad(self, key: str) -> ClassAd | None:
        if key in ("target", "other"):
            return None if self.target is None else self.other_side().as_value()
        if key == "parent":
            return None if self.outer is None else self.outer.as_value()
        return (self if key in ("my", "self") else self.root()).as_value()
