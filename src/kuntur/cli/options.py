"""The one option parser. A command declares a table; parsing and `-help` both come from it."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections.abc import Callable, Sequence

from kuntur.errors import KunturError


class UsageError(KunturError):
    """The command line is wrong."""


class Option:
    """One flag.

    In `spelling`, a `|` marks the shortest abbreviation (`const|raint`), and spaces part aliases (`af auto|format`).
    The first spelling, whole, is the option's name. `takes` names its values; a last one that ends in `...` takes
    every word up to the next flag. With `modifiers`, the flag may be followed by a colon and letters (`-af:jr`),
    and a lone dash ends its values.
    """

    __slots__ = ("help", "modifiers", "name", "spellings", "takes")

    def __init__(self, spelling: str, help: str, takes: str = "", modifiers: bool = False) -> None:
        self.spellings = [(word.partition("|")[0], word.replace("|", "")) for word in spelling.split()]
        self.name = self.spellings[0][1]
        self.help = help
        self.takes = takes.split()
        self.modifiers = modifiers

    def answers_to(self, word: str) -> bool:
        return any(word.startswith(shortest) and whole.startswith(word) for shortest, whole in self.spellings)


class Given:
    """One use of a flag on a command line."""

    __slots__ = ("modifiers", "name", "values")

    def __init__(self, name: str, modifiers: str, values: list[str]) -> None:
        self.name = name
        self.modifiers = modifiers
        self.values = values


class Arguments:
    """A parsed command line: its flags in order, and its other words."""

    def __init__(self, dashes: str = "-") -> None:
        self._dashes = dashes
        self.given: list[Given] = []
        self.words: list[str] = []

    def __contains__(self, name: str) -> bool:
        return any(given.name == name for given in self.given)

    def every(self, *names: str) -> list[Given]:
        return [given for given in self.given if given.name in names]

    def last(self, *names: str) -> str | None:
        """Which of these flags was given last."""
        uses = self.every(*names)
        return uses[-1].name if uses else None

    def values(self, *names: str) -> list[str]:
        """The first value of each use of these flags."""
        return [given.values[0] for given in self.every(*names)]

    def value(self, name: str) -> str | None:
        """The first value of the flag's last use."""
        uses = self.every(name)
        return uses[-1].values[0] if uses else None

    def integer(self, name: str) -> int | None:
        text = self.value(name)
        try:
            return None if text is None else int(text)
        except ValueError:
            raise UsageError(f"{self._dashes}{name} needs a whole number, not {text!r}.") from None


_HELP = Option("h|elp", "Show this help")
_LONG_DASHES = ("\u2013", "\u2014", "\u2212")


class Command:
    """A command's table. With `words_end_flags`, all that follows the first plain word is plain too.

    `refused` and `ineffective` spell HTCondor's other flags: one of the first ends the command, one of the second
    gets a warning.
    """

    def __init__(
        self,
        name: str,
        summary: str,
        usage: str,
        options: Sequence[Option],
        example: str,
        words_end_flags: bool = False,
        refused: str = "",
        ineffective: str = "",
    ) -> None:
        self.name = name
        self._dashes = "--" if name.startswith("kuntur") else "-"
        self.summary = summary
        self.usage = usage
        self.options = [*options, _HELP]
        self.example = example
        self.words_end_flags = words_end_flags
        self._refused = [Option(spelling, "") for spelling in refused.split()]
        self._ineffective = [Option(spelling, "", modifiers=True) for spelling in ineffective.split()]

    def parse(self, argv: Sequence[str]) -> Arguments:
        arguments = Arguments(self._dashes)
        rest = list(reversed(argv))
        while rest:
            word = rest.pop()
            if word == "--" or (arguments.words and self.words_end_flags):
                arguments.words += [word] * (word != "--") + rest[::-1]
                break
            if word.startswith(_LONG_DASHES) and self._find(word[1:].partition(":")[0]):
                raise UsageError(f"{word} begins with a long dash, as text pasted from a web page does. Type a hyphen.")
            if _is_flag(word):
                arguments.given.append(self._take(word, rest))
            else:
                arguments.words.append(word)
        return arguments

    def _take(self, word: str, rest: list[str]) -> Given:
        if word.startswith("--") and "=" in word:
            word, _, attached = word.partition("=")
            rest.append(attached)
        flag, colon, modifiers = word.removeprefix("-").removeprefix("-").partition(":")
        option = self._find(flag)
        if option is None or (colon and not option.modifiers):
            raise UsageError(f"{word} is not an option of {self.name}. Run '{self.name} -help' for the list.")
        values = []
        for wanted in option.takes:
            if wanted.endswith("..."):
                while rest and not _is_flag(rest[-1]):
                    value = rest.pop()
                    if value == "-" and option.modifiers:
                        break
                    values.append(value)
            elif rest:
                values.append(rest.pop())
            else:
                raise UsageError(f"{word} needs {' '.join(option.takes)} after it.")
        return Given(option.name, modifiers, values)

    def _find(self, flag: str) -> Option | None:
        known = (*self.options, *self._refused, *self._ineffective)
        option = next((option for option in known if option.answers_to(flag)), None)
        if option is not None and option in self._refused:
            raise UsageError(f"Kuntur's {self.name} does not support HTCondor's -{option.name}.")
        if option is not None and option in self._ineffective:
            print(f"WARNING: -{option.name} has no effect in Kuntur.", file=sys.stderr)
        return option

    def flag_rows(self) -> list[tuple[str, str]]:
        """Each flag as it is typed, with its help."""
        return [
            (" ".join([", ".join(self._dashes + whole for _, whole in option.spellings), *option.takes]), option.help)
            for option in self.options
        ]

    def help(self) -> str:
        rows = "".join(f"  {flag:<31} {text}\n" for flag, text in self.flag_rows())
        return f"Usage: {self.name} {self.usage}\n\n{self.summary}\n\n{rows}\nExample:\n  {self.example}"

    def run(self, action: Callable[[Arguments], int], argv: Sequence[str] | None = None) -> int:
        """Parse, act, and turn what a person can mend into a message and exit status 1."""
        # What was imported lives to the end. Sweeping it at exit would take a tenth of a short command's time.
        gc.freeze()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
        try:
            arguments = self.parse(sys.argv[1:] if argv is None else argv)
            if _HELP.name in arguments:
                print(self.help())
                return 0
            status = action(arguments)
            sys.stdout.flush()
            return status
        except BrokenPipeError:
            # The reader has gone, as `head` does. Python would fail again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except KunturError as error:
            print(f"ERROR: {error}", file=sys.stderr)
            return 1
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            print(f"ERROR: {where}{error.strerror or error}", file=sys.stderr)
            return 1
        except KeyboardInterrupt:
            return 130


def _is_flag(word: str) -> bool:
    """A lone dash names standard input, a dash before a digit is a number, and "-- " starts an SQL comment."""
    return len(word) > 1 and word[0] == "-" and not word[1].isdigit() and not word.startswith("-- ")
