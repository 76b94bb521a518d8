"""The tokens that this user or machine holds, in tokens.d."""

import os
import re
from typing import NamedTuple

from kuntur.config import Config
from kuntur.config.text import read_text
from kuntur.durable import write_whole
from kuntur.errors import Finding, KunturError
from kuntur.security.claims import Claims, peek

OWNER_TOKEN_FILE = "owner.token"
"""In RUN, on the manager's machine, for whoever started the master."""
AUTHORITY_FILE = "authority.pem"
"""In RUN: the certificates of the pool's authority, with which a user who has no token checks the manager."""

_MAX_FILE_BYTES = 2**20
_REMEDY = "Get one with 'kuntur token' on the pool's manager."


class Held(NamedTuple):
    token: str
    claims: Claims


def token_folders(config: Config) -> list[str]:
    """Where tokens are looked for. New ones go into the first."""
    system = config.path("SEC_TOKEN_SYSTEM_DIRECTORY")
    own = config.path("SEC_TOKEN_DIRECTORY") or os.path.expanduser("~/.condor/tokens.d")
    return [system, own] if os.geteuid() == 0 else [own, system]


def host_authority_file(config: Config, host: str, port: int) -> str:
    """Like AUTHORITY_FILE, for a pool that this access point flocks to."""
    return os.path.join(config.path("RUN"), f"authority-{host.lower()}-{port}.pem")


def save_token(config: Config, name: str, token: str) -> str:
    """Returns its path."""
    folder = token_folders(config)[0]
    os.makedirs(folder, 0o700, exist_ok=True)
    write_whole(path := os.path.join(folder, name), token + "\n", 0o600)
    return path


def read_tokens(path: str) -> tuple[list[Held], list[Finding]]:
    return parse_tokens(read_text(path, _MAX_FILE_BYTES), path)


def parse_tokens(text: str, path: str) -> tuple[list[Held], list[Finding]]:
    """A file holds a token a line. Blank lines and those that start with # are skipped."""
    held, findings = [], []
    for number, line in enumerate(text.splitlines(), 1):
        token = line.strip()
        if token and not token.startswith("#"):
            try:
                held.append(Held(token, peek(token)))
            except KunturError as error:
                findings.append(Finding(path, number, str(error), _REMEDY))
    return held, findings


def bearer_token(config: Config) -> str:
    """A user's token from another issuer, if one is named."""
    path = config.path("SCITOKENS_FILE") or os.environ.get("BEARER_TOKEN_FILE")
    try:
        token = (read_text(path, _MAX_FILE_BYTES) if path else os.environ.get("BEARER_TOKEN", "")).strip()
    except OSError as error:
        name = "SCITOKENS_FILE" if config.path("SCITOKENS_FILE") else "BEARER_TOKEN_FILE"
        raise KunturError(f"{name} names {path}, which cannot be read: {error.strerror}. Put a token there.") from None
    if token and not re.fullmatch(r"[\w-]+\.[\w-]+\.[\w-]+", token, re.ASCII):
        raise KunturError(f"{path or 'BEARER_TOKEN'} does not hold one whole token. Get a new one from its issuer.")
    return token


def find_tokens(config: Config) -> tuple[list[Held], list[str]]:
    """The tokens that this process can read, the newest first, and what is wrong with the other files there."""
    held: list[Held] = []
    problems: list[str] = []
    for folder in token_folders(config):
        names = sorted(os.listdir(folder)) if os.path.isdir(folder) and os.access(folder, os.R_OK | os.X_OK) else []
        for path in (os.path.join(folder, name) for name in names if name[0] != "." and name[-1] != "~"):
            if os.path.isfile(path) and os.access(path, os.R_OK):
                try:
                    tokens, findings = read_tokens(path)
                except KunturError as error:
                    problems.append(str(error))
                    continue
                held += tokens
                problems += map(str, findings[:1])
    return sorted(held, key=lambda one: -one.claims.issued_at), problems
