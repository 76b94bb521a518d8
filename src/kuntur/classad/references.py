"""Which attributes an expression may read, without evaluating it."""

from __future__ import annotations

from kuntur.classad.ad import ClassAd, Value
from kuntur.classad.expr import Expr
from kuntur.classad.nodes import Call, Node, Record, Reference, walk
from kuntur.classad.scope import AD_NAMES, CLOCK_NAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_CLOCK_FUNCTIONS = frozenset(("time", "currenttime", "daytime", "timezoneoffset"))
_CLOCK_WITHOUT_ARGUMENTS = frozenset(("abstime", "formattime"))
_CONTEXT_FUNCTIONS = frozenset(("evalineachcontext", "countmatches"))


class Mentions:
    """What one expression names."""

    __slots__ = ("changes_context", "clock", "opaque", "own", "random", "target", "unscoped")

    def __init__(self, root: Node) -> None:
        nodes = walk(root)
        references = [node for node in nodes if isinstance(node, Reference)]
        calls = [node for node in nodes if isinstance(node, Call)]
        called = {call.key for call in calls}
        self.unscoped = frozenset(node.key for node in references if not node.scope)
        self.own = frozenset(node.key for node in references if node.scope in ("my", "root"))
        self.target = frozenset(node.key for node in references if node.scope == "target")
        named = self.unscoped | self.own | self.target
        self.clock = (
            CLOCK_NAME in named
            or not called.isdisjoint(_CLOCK_FUNCTIONS)
            or any(call.key in _CLOCK_WITHOUT_ARGUMENTS and not call.arguments for call in calls)
        )
        self.random = "random" in called
        self.opaque = "eval" in called or not named.isdisjoint(AD_NAMES)
        self.changes_context = not called.isdisjoint(_CONTEXT_FUNCTIONS)


def _mentions(value: Value | Expr | None) -> Mentions | None:
    if isinstance(value, Expr):
        if value.mentions is None:
            value.mentions = Mentions(value.node)
        return value.mentions
    if isinstance(value, ClassAd):
        return Mentions(value.to_record())
    if isinstance(value, list) and ClassAd in map(type, value):
        return Mentions(Record([("", item.to_record()) for item in value if isinstance(item, ClassAd)]))
    return None


class Reads:
    """Lower-case names that may be read from an ad (`own`) and from the other ad of a match (`target`).

    `clock` and `random` say that the value may change by itself, and `opaque` that any attribute may be read.
    """

    __slots__ = ("clock", "opaque", "own", "random", "target")

    def __init__(self, own: frozenset[str], target: frozenset[str], clock: bool, random: bool, opaque: bool) -> None:
        self.own = own
        self.target = target
        self.clock = clock
        self.random = random
        self.opaque = opaque

    def __repr__(self) -> str:
        flags = [flag for flag in ("clock", "random", "opaque") if getattr(self, flag)]
        return f"<Reads own={sorted(self.own)} target={sorted(self.target)} {flags}>"


def reads(ad: ClassAd, subjects: Iterable[Expr | str]) -> Reads:
    """Follow references through `ad`, from expressions and from names of its attributes."""
    own: set[str] = set()
    unscoped: set[str] = set()
    seen: list[Mentions] = []
    pending: list[Value | Expr | None] = []
    for subject in subjects:
        if isinstance(subject, str):
            own.add(subject.lower())
        pending.append(ad.get(subject) if isinstance(subject, str) else subject)
    for value in pending:
        if mentions := _mentions(value):
            seen.append(mentions)
            unscoped |= mentions.unscoped
            fresh = (mentions.unscoped | mentions.own) - own
            own |= fresh
            pending += [ad.get(key) for key in fresh]
    target = {key for key in unscoped if key != CLOCK_NAME and key not in ad}
    target.update(*[mentions.target for mentions in seen])
    if any(mentions.changes_context for mentions in seen):  # There the two sides may change places.
        target |= own
        own |= target
    return Reads(
        frozenset(own),
        frozenset(target),
        clock=CLOCK_NAME in own or any(mentions.clock for mentions in seen),
        random=any(mentions.random for mentions in seen),
        opaque=any(mentions.opaque for mentions in seen),
    )
