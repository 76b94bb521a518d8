"""Tokens to a syntax tree, by precedence climbing."""

from __future__ import annotations

from kuntur.classad import limits
from kuntur.classad.lexer import END, offset_of, tokenize, unquote
from kuntur.classad.limits import ParseError
from kuntur.classad.nodes import Call, Chain, Conditional, Group, ListOf, Literal, Node, Path, Record, Reference, Unary
from kuntur.classad.printer import time_text
from kuntur.classad.values import ERROR, INT_MAX, INT_MIN, UNDEFINED, AbsTime

_LEVELS = ("||", "&&", "|", "^", "&", "== != =?= =!=", "< <= > >=", "<< >> >>>", "+ -", "* / %")
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS, 1) for operator in operators.split()}
_WORD_OPERATORS = {"is": "=?=", "isnt": "=!="}
_CONSTANTS = {"true": Literal(True), "false": Literal(False), "undefined": Literal(UNDEFINED), "error": Literal(ERROR)}
_SCOPES = {"my": "my", "target": "target", "other": "target"}
_PREFIXES = frozenset("-+!~")
_SUFFIXES = frozenset((".", "[", "?:"))
_CLOSERS = frozenset((END, ")", ",", "}", "]", ";", "?", ":"))
_LETTERS = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_")
_HINTS = {
    "=": "Write == to compare.",
    "#": "A comment needs a line of its own.",
    "$": "A macro was left unexpanded.",
    **dict.fromkeys("\u201c\u201d\u2018\u2019", 'Replace curly quotes with plain ones (").'),
}


def parse_tree(text: str, new_syntax: bool) -> Node:
    if len(text) > limits.MAX_TEXT:
        raise ParseError(limits.TOO_LONG)
    parser = Parser(text, new_syntax)
    tree = parser.whole_tree()
    parser.expect(END)
    return tree


class Parser:
    def __init__(self, text: str, new_syntax: bool) -> None:
        self._text = text
        self._new_syntax = new_syntax
        self._tokens = tokenize(text, new_syntax)
        self._at = 0
        self._brackets = 0
        self._operators = 0
        self._leaves: dict[str, Node] = {}

    def whole_tree(self) -> Node:
        try:
            return self._expression()
        except RecursionError:
            self._tokens = tokenize(self._text, self._new_syntax)
            self._at, self._brackets, self._operators = 0, 0, 0
            return limits.with_deep_stack(self._expression)

    def next_record(self) -> Record:
        """A whole ad, whose own brackets are no level of nesting."""
        if self._tokens[self._at] != "[":
            raise self._unexpected("'['")
        self._brackets = -1
        return limits.with_deep_stack(self._record)

    def accept(self, token: str) -> bool:
        found = self._tokens[self._at] == token
        if found and token != END:
            self._at += 1
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self._unexpected(f"'{token}'" if token else "an operator")

    def line(self) -> int:
        return self._text.count("\n", 0, offset_of(self._at, self._text, self._new_syntax)) + 1

    def _unexpected(self, wanted: str) -> ParseError:
        token = self._tokens[self._at]
        if token == END:
            return ParseError(f"The expression ends where {wanted} should follow.")
        return self._mistake(f"Expected {wanted}", _HINTS.get(token, ""))

    def _mistake(self, problem: str, remedy: str = "") -> ParseError:
        offset = offset_of(self._at, self._text, self._new_syntax)
        column = offset - self._text.rfind("\n", 0, offset)
        return ParseError(f"{problem} at character {column}, {self._text[offset : offset + 20]!r}. {remedy}".rstrip())

    def _expression(self) -> Node:
        node = self._binary(self._operand(), 1)
        if not self.accept("?"):
            return node
        self._nest_operator()
        then = None if self._tokens[self._at] == ":" else self._expression()
        self.expect(":")
        node = Conditional(node, then, self._expression())
        self._operators -= 1
        return node

    def _nest_operator(self) -> None:
        self._operators += 1
        if self._operators > limits.MAX_NESTING:
            raise ParseError(limits.TOO_NESTED)

    def _operator(self) -> str:
        """The binary operator that comes next, or END."""
        token = self._tokens[self._at]
        if token in _PRECEDENCE:
            return token
        if token in _CLOSERS:
            return END
        return "-" if token[0] == "-" else _WORD_OPERATORS.get(token.lower(), END)

    def _binary(self, left: Node, lowest: int) -> Node:
        tokens = self._tokens
        operator = self._operator()
        while operator and (level := _PRECEDENCE[operator]) >= lowest:
            rest = []
            while operator and _PRECEDENCE[operator] == level:
                if operator == "-" and tokens[self._at] != "-":  # In `a-1` the lexer took the minus for a sign.
                    tokens[self._at] = tokens[self._at][1:]
                else:
                    self._at += 1
                right = self._operand()
                following = self._operator()
                if following and _PRECEDENCE[following] > level:
                    right = self._binary(right, level + 1)
                    following = self._operator()
                rest.append((operator, right))
                operator = following
            left = Chain(left, rest)
        return left

    def _operand(self) -> Node:
        token = self._tokens[self._at]
        if token in _PREFIXES:
            self._at += 1
            self._nest_operator()
            node: Node = Unary(token, self._operand())
            self._operators -= 1
            return node
        node = self._primary()
        if self._tokens[self._at] not in _SUFFIXES:
            return node
        node = self._path(node)
        fallbacks = []
        while self.accept("?:"):
            fallbacks.append(("?:", self._path(self._primary())))
        return Chain(node, fallbacks) if fallbacks else node

    def _path(self, base: Node) -> Node:
        if isinstance(base, Reference) and not base.scope and base.key in _SCOPES and self.accept("."):
            base = Reference(self._name(), _SCOPES[base.key], base.name + ".")
        steps: list[str | Node] = []
        while True:
            if self.accept("."):
                steps.append(self._name())
            elif self._tokens[self._at] == "[":
                steps.append(self._enclosed("]"))
            else:
                return Path(base, steps) if steps else base

    def _primary(self) -> Node:
        token = self._tokens[self._at]
        node = self._leaves.get(token)
        if node is None:
            if token == "(":
                return Group(self._enclosed(")"))
            if token == "{":
                return list_node(self._sequence("}"))
            if token == "[":
                return self._record()
            if self.accept("."):
                return Reference(self._name(), "root", ".")
            node = self._leaves[token] = self._leaf(token)
        self._at += 1
        if self._tokens[self._at] == "(" and isinstance(node, Reference):
            return self._call(node.name)
        return node

    def _leaf(self, token: str) -> Node:
        first = token[:1]
        if first in _LETTERS and token.lower() not in _WORD_OPERATORS:
            return _CONSTANTS.get(token.lower()) or Reference(token)
        if first == '"':
            return Literal(self._quoted(token))
        if first == "'":
            return Reference(self._quoted_name(token))
        if token.isascii() and token.lstrip("-.")[:1].isdigit():
            return Literal(self._number(token))
        raise self._unexpected("a value")

    def _quoted(self, token: str) -> str:
        text = unquote(token, self._new_syntax)
        if text is None:
            raise self._mistake("A quote is not closed, or holds a NUL,")
        return text

    def _quoted_name(self, token: str) -> str:
        name = self._quoted(token)
        if not name or not name.isprintable() or name.endswith("\\"):
            raise self._mistake("No attribute can have the name", 'A string takes double quotes (").')
        return name

    def _number(self, token: str) -> int | float:
        digits = token.removeprefix("-")
        if digits.isdigit():
            if digits[0] == "0" and len(token) > 1 and token != "-0":
                raise self._mistake("An integer starts with a zero", "Drop the zero, or put it in quotes.")
            return int(token) if len(digits) < 20 and INT_MIN <= int(token) <= INT_MAX else 0
        if not token[-1].isdigit() or ".e" in token.lower():
            raise self._mistake("A number lacks digits after its point or exponent")
        return float(token)

    def _name(self) -> str:
        token = self._tokens[self._at]
        node = self._leaf(token) if token[:1] in _LETTERS or token[:1] == "'" else None
        if not isinstance(node, Reference):
            raise self._unexpected("an attribute's name")
        self._at += 1
        return node.name

    def _open(self) -> None:
        self._at += 1
        self._brackets += 1
        if self._brackets > limits.MAX_NESTING:
            raise ParseError(limits.TOO_NESTED)

    def _close(self, closer: str) -> None:
        self.expect(closer)
        self._brackets -= 1

    def _enclosed(self, closer: str) -> Node:
        self._open()
        node = self._expression()
        self._close(closer)
        return node

    def _sequence(self, closer: str) -> list[Node]:
        self._open()
        items = []
        while self._tokens[self._at] != closer:
            items.append(self._expression())
            if not self.accept(",") and not (closer == ")" and self.accept(";")):
                break
        self._close(closer)
        return items

    def _record(self) -> Record:
        self._open()
        fields: dict[str, tuple[str, Node]] = {}
        while self._tokens[self._at] != "]":
            if self.accept(";"):
                continue
            name = self._name()
            self.expect("=")
            spelling = fields.get(name.lower(), (name,))[0]
            fields[name.lower()] = spelling, self._expression()
            if not self.accept(";"):
                break
        self._close("]")
        return Record(list(fields.values()))

    def _call(self, name: str) -> Node:
        following = self._tokens[self._at + 1 : self._at + 3]
        if following[0][:1] != '"' or following[1] != ")":
            return Call(name, self._sequence(")"))
        # Some constants print as a call on a string, so it is no level of nesting.
        self._at += 1
        text = self._quoted(following[0])
        node = self._time(name, text) if name.lower() in ("abstime", "reltime") else Call(name, [Literal(text)])
        self._at += 2
        return node

    def _time(self, name: str, text: str) -> Node:
        from kuntur.classad.times import read_absolute, read_relative

        value = read_absolute(text) if name.lower() == "abstime" else read_relative(text)
        if value is None:
            raise self._mistake(f"{name} cannot read the time")
        return Literal(value) if isinstance(value, AbsTime) else Call("relTime", [Literal(time_text(value))])


def list_node(items: list[Node]) -> Node:
    values = [item.value for item in items if isinstance(item, Literal)]
    return Literal(values) if len(values) == len(items) else ListOf(items)
