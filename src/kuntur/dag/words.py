"""The lines of a DAG file, and the words of a line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kuntur.dag.model import Inline

QUOTED = r""""(?>(?:[^"\\]|\\.)*)"|'(?>(?:[^'\\]|\\.)*)'"""
WORD = rf"""(?>(?:[^\s"']|{QUOTED})+)"""
_WORD_OR_UNCLOSED = re.compile(rf"""{WORD}(?!\S)|\S.*""")
_CLOSED = re.compile(WORD)
_QUOTED = re.compile(QUOTED)
_ESCAPE = re.compile(r"\\(.)")
_INTEGER = re.compile(r"[+-]?[0-9]{1,12}")


class BadLine(Exception):
    """With no remedy, the command's form is shown."""

    def __init__(self, reason: str, remedy: str = "") -> None:
        self.reason = reason
        self.remedy = remedy


def unclosed_quote() -> BadLine:
    return BadLine("Invalid quoting: no ending quote found", 'Close the quote. Inside quotes, write \\" for one.')


def unescaped(word: str, keeps_quotes: bool) -> str:
    """Inside quotes, a backslash stands for the character after it."""
    ends = slice(None) if keeps_quotes else slice(1, -1)
    if "\\" not in word and keeps_quotes:
        return word
    return _QUOTED.sub(lambda quoted: _ESCAPE.sub(r"\1", quoted[0])[ends], word)


def integer(word: str) -> int | None:
    """The number that `word` starts with, if it fits 32 bits."""
    found = _INTEGER.match(word)
    return int(found[0]) if found and -(2**31) <= int(found[0]) < 2**31 else None


class Words:
    def __init__(self, text: str) -> None:
        self._text = text
        self._has_quotes = '"' in text or "'" in text
        self._words = _WORD_OR_UNCLOSED.findall(text) if self._has_quotes else text.split()
        self._taken = 0

    def take(self, if_missing: str = "", is_path: bool = False) -> str:
        """The next word. Only a path loses its quotes. At the end it raises `if_missing`, or else gives nothing."""
        if self._taken == len(self._words):
            if if_missing:
                raise BadLine(if_missing)
            return ""
        word: str = self._words[self._taken]
        self._taken += 1
        if not self._has_quotes or not ('"' in word or "'" in word):
            return word
        if not _CLOSED.fullmatch(word):
            raise unclosed_quote()
        return unescaped(word, keeps_quotes=not is_path) or self.take(if_missing, is_path)

    def take_if(self, keyword: str) -> bool:
        is_there = self._taken < len(self._words) and self._words[self._taken].upper() == keyword
        self._taken += is_there
        return is_there

    def take_all(self) -> list[str]:
        return list(iter(self.take, "")) if self._has_quotes else self._words[self._taken :]

    def number(self, if_missing: str, if_bad: str, least: int = -(2**31), most: int = 2**31) -> int:
        """`if_bad` has {} where the word goes."""
        word = self.take(if_missing)
        value = integer(word)
        if value is None or not least <= value <= most:
            raise BadLine(if_bad.format(word))
        return value

    def rest(self) -> str:
        """What is left, as it was typed."""
        at = 0
        for word in self._words[: self._taken]:
            at = self._text.index(word, at) + len(word)
        return self._text[at:].strip()

    def end(self) -> None:
        if word := self.take():
            raise unexpected(word)


def unexpected(word: str) -> BadLine:
    return BadLine(f"Unexpected token '{word}'", "A comment needs a line of its own." if word[0] == "#" else "")


class Lines:
    """Gives each statement, its continuations joined. `number` is that of the last line read."""

    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.number = 0
        self._lines = enumerate(text.split("\n"), 1)

    def __iter__(self) -> Iterator[str]:
        parts: list[str] = []
        for number, raw in self._lines:
            line = raw.strip()
            if not line or line.startswith(("#", "//")):
                continue
            self.number = number
            if line[-1] == "\\":
                parts.append(line[:-1])
            elif parts:
                yield " ".join([*parts, line])
                parts = []
            else:
                yield line
        if last := " ".join(parts).strip():
            yield last

    def block(self, opening: str) -> tuple[Inline, Words]:
        """The description that `{` or `@=TAG` opens, and the words after its end."""
        if opening == "@=":
            raise BadLine("No inline description closing token specified (@=TOKEN)", "Write @=END, and later @END.")
        end, first, body = "}" if opening[0] == "{" else f"@{opening[2:]}", self.number, list[str]()
        for _, line in self._lines:
            if line.split(None, 1)[:1] == [end]:
                return Inline("\n".join(body), self.file, first), Words(line.lstrip()[len(end) :])
            body.append(line)
        raise BadLine(f"Missing inline description closing token: {end}", f"End it with a line that starts with {end}")
