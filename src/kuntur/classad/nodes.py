"""The syntax tree. What a node means never changes once it is made."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad.ad import ClassAd, Value


class Node:
    __slots__ = ()

    def children(self) -> list[Node]:
        return []


class Literal(Node):
    """A constant, or a list of them."""

    __slots__ = ("value",)

    def __init__(self, value: Value) -> None:
        self.value = value


class Reference(Node):
    """An attribute. `scope` is "", "my", "target" or "root"; `prefix` is how that was written."""

    __slots__ = ("key", "name", "prefix", "scope")

    def __init__(self, name: str, scope: str = "", prefix: str = "") -> None:
        self.name = name
        self.key = name.lower()
        self.scope = scope
        self.prefix = prefix


class Group(Node):
    """Parentheses, kept so that an expression prints as it was written."""

    __slots__ = ("inner",)

    def __init__(self, inner: Node) -> None:
        self.inner = inner

    def children(self) -> list[Node]:
        return [self.inner]


class Unary(Node):
    __slots__ = ("operand", "operator")

    def __init__(self, operator: str, operand: Node) -> None:
        self.operator = operator
        self.operand = operand

    def children(self) -> list[Node]:
        return [self.operand]


class Chain(Node):
    """Operands joined by operators of one precedence, applied from the left. However long, it is one level deep."""

    __slots__ = ("first", "rest")

    def __init__(self, first: Node, rest: list[tuple[str, Node]]) -> None:
        self.first = first
        self.rest = rest

    def children(self) -> list[Node]:
        return [self.first, *[operand for _, operand in self.rest]]


class Conditional(Node):
    """`test ? then : otherwise`. With no `then`, it is a `?:` that binds as loosely."""

    __slots__ = ("otherwise", "test", "then")

    def __init__(self, test: Node, then: Node | None, otherwise: Node) -> None:
        self.test = test
        self.then = then
        self.otherwise = otherwise

    def children(self) -> list[Node]:
        return [self.test, self.otherwise] if self.then is None else [self.test, self.then, self.otherwise]


class Call(Node):
    __slots__ = ("arguments", "key", "name")

    def __init__(self, name: str, arguments: list[Node]) -> None:
        self.name = name
        self.key = name.lower()
        self.arguments = arguments

    def children(self) -> list[Node]:
        return self.arguments


class Path(Node):
    """A value followed by selections (`.name`, a str here) and subscripts (`[node]`)."""

    __slots__ = ("base", "steps")

    def __init__(self, base: Node, steps: list[str | Node]) -> None:
        self.base = base
        self.steps = steps

    def children(self) -> list[Node]:
        return [self.base, *[step for step in self.steps if isinstance(step, Node)]]


class ListOf(Node):
    """A list with an item that needs evaluating."""

    __slots__ = ("_sizes", "items")

    def __init__(self, items: list[Node]) -> None:
        self.items = items
        self._sizes: list[int] | None = None

    def sizes(self) -> list[int]:
        if self._sizes is None:
            self._sizes = [size(item) for item in self.items]
        return self._sizes

    def children(self) -> list[Node]:
        return self.items


class Record(Node):
    """A nested ad."""

    __slots__ = ("fields", "template")

    def __init__(self, fields: list[tuple[str, Node]]) -> None:
        self.fields = fields
        self.template: ClassAd | None = None  # Made when it is first evaluated.

    def children(self) -> list[Node]:
        return [node for _, node in self.fields]


def walk(root: Node) -> list[Node]:
    """Every node of the tree, parents first."""
    nodes = [root]
    for node in nodes:
        nodes += node.children()
    return nodes


def size(root: Node) -> int:
    """How many nodes an evaluation may visit. The insides of lists and ads wait until they are asked for."""
    nodes = [root]
    steps = 0
    for node in nodes:
        if isinstance(node, Path):
            steps += len(node.steps)
        if not isinstance(node, (ListOf, Record)):
            nodes += node.children()
    return len(nodes) + steps


def ungrouped(node: Node) -> Node:
    while isinstance(node, Group):
        node = node.inner
    return node
