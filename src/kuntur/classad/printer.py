"""Trees and values as HTCondor prints them, in old or new syntax."""

from __future__ import annotations

from kuntur.classad.limits import with_deep_stack
from kuntur.classad.nodes import Call, Chain, Conditional, Group, ListOf, Literal, Node, Path, Record, Reference, Unary
from kuntur.classad.values import INFINITY, AbsTime, RelTime, Special, to_bytes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kuntur.classad.ad import Value


class WrittenList(list["Value"]):
    """The values of a list's items. It prints as it was written, `{ 1 + 1 }` and not `{ 2 }`."""

    __slots__ = ("written",)
    written: Node


_RESERVED = frozenset(("error", "false", "is", "isnt", "true", "undefined"))
_NEW_OPERATORS = {"=?=": "is", "=!=": "isnt"}
_NAMED_ESCAPES = {7: "\\a", 8: "\\b", 9: "\\t", 10: "\\n", 11: "\\v", 12: "\\f", 13: "\\r", 92: "\\\\"}
_NEW_ESCAPES = {code: f"\\{code:03o}" for code in (*range(32), *range(127, 256))} | _NAMED_ESCAPES


def escape_new(text: str) -> str:
    """The inside of a string in new syntax, but for its quotes."""
    return to_bytes(text).decode("latin-1").translate(_NEW_ESCAPES)


def quote_new(text: str) -> str:
    return '"' + escape_new(text).replace('"', '\\"') + '"'


def quote(text: str) -> str:
    """Old syntax for the string, safe at any place in an expression."""
    if "\n" in text or "\r" in text or text.endswith("\\"):
        # Old syntax has no escape for these, but eval() reads new syntax.
        return f"eval({quote(quote_new(text))})"
    return '"' + text.replace('"', '\\"') + '"'


def name_text(name: str, new_syntax: bool = False) -> str:
    if name.isidentifier() and name.isascii() and name.lower() not in _RESERVED:
        return name
    return "'" + (escape_new(name) if new_syntax else name).replace("'", "\\'") + "'"


def real_text(number: float, new_syntax: bool = False) -> str:
    if number == 0:
        return f"{number:.1f}"
    if not -INFINITY < number < INFINITY:
        return 'real("NaN")' if number != number else f'real("{number:G}")'
    text = f"{number:.15E}" if new_syntax else f"{number:.16G}"
    return text if "." in text or "E" in text else text + ".0"


def field_order(field: tuple[str, object]) -> tuple[int, str]:
    """HTCondor keeps an ad's attributes by the length of their names."""
    return len(field[0]), field[0].lower()


def text_of(subject: Value | Node, new_syntax: bool = False) -> str:
    """The text of a whole expression or value."""
    printer = _NEW if new_syntax else _OLD
    value = subject.value if isinstance(subject, Literal) else subject
    if isinstance(value, str) and not new_syntax and "\n" not in value and "\r" not in value:
        return '"' + value.replace('"', '\\"') + '"'  # At the very end, a last backslash escapes nothing.
    node = value if isinstance(value, Node) else Literal(value)
    try:
        return printer.node(node)
    except RecursionError:
        return with_deep_stack(printer.node, node)


class _Printer:
    def __init__(self, new_syntax: bool) -> None:
        self._new_syntax = new_syntax
        self._spellings = _NEW_OPERATORS if new_syntax else {}

    def node(self, node: Node) -> str:
        if isinstance(node, Literal):
            return self._value(node.value)
        if isinstance(node, Reference):
            return node.prefix + name_text(node.name, self._new_syntax)
        if isinstance(node, Chain):
            parts = [self.node(node.first)]
            for operator, operand in node.rest:
                parts += self._spellings.get(operator, operator), self.node(operand)
            return " ".join(parts)
        if isinstance(node, Group):
            return f"({self.node(node.inner)})"
        if isinstance(node, Unary):
            text = self.node(node.operand)
            gap = " " * (node.operator == "-" and text[0].isdigit())  # Or it would read back as a sign.
            return f" {node.operator}{gap}{text}"
        if isinstance(node, Call):
            return f"{name_text(node.name, self._new_syntax)}({','.join([self.node(a) for a in node.arguments])})"
        if isinstance(node, Conditional):
            return self._conditional(node)
        if isinstance(node, Path):
            return self._path(node)
        if isinstance(node, ListOf):
            return f"{{ {','.join([self.node(item) for item in node.items])} }}"
        assert isinstance(node, Record)
        fields = sorted(node.fields, key=field_order)
        return f"[ {'; '.join([f'{name_text(name, self._new_syntax)} = {self.node(n)}' for name, n in fields])} ]"

    def _conditional(self, node: Conditional) -> str:
        if node.then is not None:
            middle = f"? {self.node(node.then)} :"
        else:  # The tight spelling would regroup an operand that has operators.
            middle = "? :" if any(isinstance(part, (Chain, Unary, Conditional)) for part in node.children()) else "?:"
        return f"{self.node(node.test)} {middle} {self.node(node.otherwise)}"

    def _path(self, node: Path) -> str:
        parts = [self.node(node.base)]
        if isinstance(node.base, Literal) and parts[0][-1].isdigit() and isinstance(node.steps[0], str):
            parts.append(" ")
        for step in node.steps:
            parts.append("." + name_text(step, self._new_syntax) if isinstance(step, str) else f"[{self.node(step)}]")
        return "".join(parts)

    def _value(self, value: Value) -> str:
        if isinstance(value, str):
            return quote_new(value) if self._new_syntax else quote(value)
        if isinstance(value, bool):
            return "true" if value else "false"
        if isinstance(value, int):
            return f"{value:d}"
        if isinstance(value, float):
            return real_text(value, self._new_syntax)
        if isinstance(value, Special):
            return value.text
        if isinstance(value, WrittenList):
            return self.node(value.written)
        if isinstance(value, (list, tuple)):
            return f"{{ {','.join([self._value(item) for item in value])} }}"
        if isinstance(value, (AbsTime, RelTime)):
            return f'{"absTime" if isinstance(value, AbsTime) else "relTime"}("{time_text(value)}")'
        return self.node(value.to_record())


def time_text(value: AbsTime | RelTime) -> str:
    from kuntur.classad.times import write_absolute, write_relative

    return write_absolute(value) if isinstance(value, AbsTime) else write_relative(value)


_OLD = _Printer(new_syntax=False)
_NEW = _Printer(new_syntax=True)
