"""CERTIFICATE_MAPFILE: which local account stands for each outside user."""

import os
import re

from kuntur.classad.limits import ParseError
from kuntur.classad.usermaps import MapLine, NameMap
from kuntur.config import Config
from kuntur.config.text import read_text
from kuntur.errors import Finding, InputError, KunturError

SCITOKENS, SSL, IDTOKENS = "SCITOKENS", "SSL", "IDTOKENS"

_KNOB = "CERTIFICATE_MAPFILE"
_METHODS = {SCITOKENS: SCITOKENS, SSL: SSL, **dict.fromkeys((IDTOKENS, "IDTOKEN", "TOKENS", "TOKEN"), IDTOKENS)}
_ACCOUNT = re.compile(r"\w[\w.-]{0,63}(@[\w.-]{1,200})?", re.ASCII)
_FORM = 'Write a line such as: SSL "/O=Example/CN=Ada" ada, or: SCITOKENS /^https:\\/\\/example\\.org,/ guest'


class Unmapped(KunturError):
    """Someone has proved who they are, and has no account here."""


class MapFile:
    """Making one raises InputError if a file is broken. Lines that admit nobody, or not as meant, are `doubts`."""

    def __init__(self, config: Config) -> None:
        self.is_set = bool(config.path(_KNOB))
        self.doubts: list[Finding] = []
        self._domain = config.string("UID_DOMAIN")
        self._names = NameMap()
        try:
            if self.is_set:
                self._read(config.path(_KNOB), may_include=True)
        except OSError as error:
            problem = f"{error.filename} cannot be read: {error.strerror}."
            is_missing = isinstance(error, FileNotFoundError)
            remedy = "Make it, or correct its name." if is_missing else "Let the manager's account read it."
            raise config.mistake(_KNOB, problem, remedy) from None

    def identity(self, method: str, subject: str) -> str | None:
        """name@domain, by the first line that matches. Raises Unmapped if that line gives no account's name."""
        account = self._names.look_up(method, subject)
        if account is None:
            return None
        if not _is_account(account):
            raise Unmapped(f"{_KNOB} maps {subject!r:.200} to {account!r:.80}, which cannot be a user's account.")
        return account if "@" in account else f"{account}@{self._domain}"

    def _read(self, path: str, may_include: bool) -> None:
        for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
            word, rest = [*line.split(None, 1), "", ""][:2]
            if word == "@include" and may_include:
                if not os.path.lexists(place := os.path.join(os.path.dirname(path), rest.strip('"'))):
                    raise InputError(path, number, f"There is no {place}.", "Make it, or remove this line.")
                for included in _files_at(place):
                    self._read(included, may_include=False)
            elif word == "@include":
                raise InputError(path, number, "An included file cannot include another.", f"Move this to {_KNOB}.")
            elif word.upper() in _METHODS:
                self._add(f"{_METHODS[word.upper()]} {rest}", path, number)
            elif line and not line.startswith("#"):
                remedy = "Use SCITOKENS, SSL or IDTOKENS, or remove the line."
                self.doubts.append(Finding(path, number, f"Kuntur authenticates nobody by {word[:40]}.", remedy))

    def _add(self, line: str, path: str, number: int) -> None:
        if re.match(r'\w+ "?(\^|\(?\.\*)', line):
            raise InputError(path, number, "Only a subject between slashes is a pattern.", _FORM)
        try:
            entry = self._names.add(line)
        except ParseError as error:
            problem = str(error) if "regular" in str(error) else "This is not a method, a subject and an account."
            raise InputError(path, number, problem, _FORM) from None
        if doubt := _doubt(entry):
            self.doubts.append(Finding(path, number, *doubt))


def _is_account(name: str) -> bool:
    return bool(_ACCOUNT.fullmatch(name)) and name.partition("@")[0] != "root"


def _doubt(entry: MapLine) -> tuple[str, str] | None:
    subject, account = entry.name, entry.result
    if entry.rest and not entry.rest.startswith("#"):
        problem = f"This gives the account {account!r:.80}, and {entry.rest!r:.80} is left over."
        return problem, "Put a subject that has spaces in quotes. A token's is issuer,sub with no space."
    if not _is_account(re.sub(r"\\\d", "x", account)):
        return f"{account!r:.80} cannot be a user's account, so this line admits nobody.", "Name an ordinary account."
    if subject and entry.method == SSL and not subject.startswith("/"):
        remedy = "Write it as 'openssl x509 -noout -subject -nameopt compat' prints it: \"/O=Example/CN=Ada\"."
        return f"No certificate has the subject {subject!r:.80}, as it does not begin with a slash.", remedy
    if subject and entry.method == SCITOKENS and "," not in subject:
        remedy = "Write issuer,sub; or for all of an issuer's users: /^https:\\/\\/example\\.org,/"
        return f"No token has the subject {subject!r:.80}, as it has no comma.", remedy
    return None


def _files_at(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    names = (name for name in sorted(os.listdir(path)) if not re.fullmatch(r"[.#].*|.*(~|\.(rpm|dpkg-)\w+)", name))
    return [os.path.join(path, name) for name in names]
