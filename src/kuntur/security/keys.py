"""The pool's secrets, which only the manager's machine has."""

import contextlib
import os
import secrets
from typing import Literal

import msgspec

from kuntur.config import Config
from kuntur.durable import write_whole
from kuntur.errors import KunturError
from kuntur.security.certificates import new_authority

KEYS_FILE = "kuntur-keys.json"


class PoolKeys(msgspec.Struct, frozen=True):
    format: Literal[1]
    authority: str
    """The certificate authority's certificate, in PEM. It is public."""
    authority_key: str
    token_key: str

    @classmethod
    def new(cls) -> "PoolKeys":
        return cls(1, *new_authority(), secrets.token_urlsafe(48))

    @classmethod
    def from_text(cls, text: str | bytes) -> "PoolKeys":
        return msgspec.json.decode(text, type=cls)

    def to_text(self) -> str:
        return msgspec.json.encode(self).decode()


def load_keys(config: Config) -> PoolKeys:
    """Read the keys, making them first if this pool has none."""
    folder = config.path("SEC_PASSWORD_DIRECTORY")
    path = os.path.join(folder, KEYS_FILE)
    try:
        if not os.path.lexists(path):
            os.makedirs(folder, 0o700, exist_ok=True)
            # Of two that race to make the keys, both go on with the winner's.
            with contextlib.suppress(FileExistsError):
                write_whole(path, PoolKeys.new().to_text(), 0o600, replace=False)
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_mode & 0o077:
                raise KunturError(f"Other users can open the pool's keys. Run: chmod 600 {path}")
            return PoolKeys.from_text(file.read())
    except PermissionError:
        raise KunturError(f"You may not read the pool's keys in {folder}. Run this as root.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise KunturError(
            f"{path} is damaged: {error}. Restore it from a backup, or remove it and issue every token again."
        ) from None
