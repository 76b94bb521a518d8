"""CERTIFICATE_MAPFILE: which local account stands for each outside user."""

import os
import re

from kuntur.classad.limits import ParseError
from kuntur.classad.usermaps import NameMap
from kuntur.config import Config
from kuntur.config.text import read_text
from kuntur.errors import InputError, KunturError

SCITOKENS, SSL, IDTOKENS = "SCITOKENS", "SSL", "IDTOKENS"

_KNOB = "CERTIFICATE_MAPFILE"
_METHODS = {SCITOKENS: SCITOKENS, SSL: SSL, **dict.fromkeys((IDTOKENS, "IDTOKEN", "TOKENS", "TOKEN"), IDTOKENS)}
_ACCOUNT = re.compile(r"\w[\w.-]{0,63}(@[\w.-]{1,200})?", re.ASCII)
_FORM = 'Write a line such as: SSL "/O=Example/CN=Ada" ada, or: SCITOKENS /^https:\\/\\/example\\.org,/ guest'


class Unmapped(KunturError):
    """Someone has proved who they are, and has no account here."""


class MapFile:
    """Making one raises InputError if a file is broken. Lines for other methods of HTCondor's are `unused`."""

    def __init__(self, config: Config) -> None:
        self.is_set = bool(config.path(_KNOB))
        self.unused: list[tuple[str, int, str]] = []
        self._domain = config.string("UID_DOMAIN")
        self._names = NameMap()
        try:
            if self.is_set:
                self._read(config.path(_KNOB), may_include=True)
        except OSError as error:
            problem = f"{error.filename} cannot be read: {error.strerror}."
            raise config.mistake(_KNOB, problem, "Let the manager's account read it.") from None

    def identity(self, method: str, subject: str) -> str | None:
        """name@domain, by the first line that matches. Raises Unmapped if that line gives no account's name."""
        account = self._names.look_up(method, subject)
        if account is None:
            return None
        if not _ACCOUNT.fullmatch(account) or account.partition("@")[0] == "root":
            raise Unmapped(f"{_KNOB} maps {subject!r:.200} to {account!r:.80}, which cannot be a user's account.")
        return account if "@" in account else f"{account}@{self._domain}"

    def _read(self, path: str, may_include: bool) -> None:
        for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
            word, rest = [*line.split(None, 1), "", ""][:2]
            if word == "@include" and may_include:
                for included in _files_at(os.path.join(os.path.dirname(path), rest.strip('"'))):
                    self._read(included, may_include=False)
            elif word == "@include":
                raise InputError(path, number, "An included file cannot include another.", f"Move this to {_KNOB}.")
            elif word.upper() in _METHODS:
                self._add(f"{_METHODS[word.upper()]} {rest}", path, number)
            elif line and not line.startswith("#"):
                self.unused.append((path, number, word))

    def _add(self, line: str, path: str, number: int) -> None:
        if re.match(r'\w+ "?(\^|\(?\.\*)', line):
            raise InputError(path, number, "Only a subject between slashes is a pattern.", _FORM)
        try:
            self._names.add(line)
        except ParseError as error:
            problem = str(error) if "regular" in str(error) else "This is not a method, a subject and an account."
            raise InputError(path, number, problem, _FORM) from None


def _files_at(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    names = (name for name in sorted(os.listdir(path)) if not re.fullmatch(r"[.#].*|.*(~|\.(rpm|dpkg-)\w+)", name))
    return [os.path.join(path, name) for name in names]
