"""The record, beside the pool's keys, of the tokens that were issued and of those that were revoked."""

import os
import time
from typing import Literal

import msgspec

from kuntur.config import Config
from kuntur.durable import write_whole
from kuntur.errors import KunturError
from kuntur.security.claims import Claims


class Entry(msgspec.Struct):
    """Each has a file of its own, so that writers need no lock. The token itself is not kept."""

    format: Literal[1]
    id: str
    identity: str
    kind: str
    issued_at: int
    expires_at: int | None
    revoked_at: int | None = None


class Ledger:
    def __init__(self, config: Config) -> None:
        self._folder = os.path.join(config.path("SEC_PASSWORD_DIRECTORY"), "kuntur-tokens")

    def record(self, claims: Claims) -> None:
        self._write(Entry(1, claims.id, claims.identity, claims.kind, claims.issued_at, claims.expires_at))

    def revoke(self, which: str) -> list[Entry]:
        """Revoke the token with this id, or every token issued so far to this identity."""
        entries = [entry for entry in self.entries() if which in (entry.id, entry.identity)]
        for entry in entries:
            entry.revoked_at = entry.revoked_at or int(time.time())
            self._write(entry)
        return entries

    def revoked(self) -> list[str]:
        return [entry.id for entry in self.entries() if entry.revoked_at]

    def entries(self) -> list[Entry]:
        try:
            names = os.listdir(self._folder)
        except FileNotFoundError:
            return []
        except PermissionError:
            raise KunturError(f"You may not read the record of tokens in {self._folder}. Run this as root.") from None
        entries = [self._read(os.path.join(self._folder, name)) for name in names if name.endswith(".json")]
        return sorted(entries, key=lambda entry: (entry.issued_at, entry.id))

    def _read(self, path: str) -> Entry:
        with open(path, "rb") as file:
            try:
                return msgspec.json.decode(file.read(), type=Entry)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                remedy = "Restore it, or remove it if that token was never revoked."
                raise KunturError(f"{path} is damaged: {error}. {remedy}") from None

    def _write(self, entry: Entry) -> None:
        os.makedirs(self._folder, 0o700, exist_ok=True)
        write_whole(os.path.join(self._folder, f"{entry.id}.json"), msgspec.json.encode(entry).decode(), 0o600)
