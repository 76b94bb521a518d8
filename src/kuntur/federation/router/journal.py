"""The router's state on disk: a file for each errand, and the name that tells this router from others."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

import msgspec

from kuntur.durable import write_whole
from kuntur.errors import KunturError
from kuntur.federation.router.errand import FORMAT, Errand


class Journal:
    def __init__(self, folder: str) -> None:
        self._errands = Path(folder, "errands")
        os.makedirs(folder, 0o700, exist_ok=True)
        self._errands.mkdir(0o700, exist_ok=True)
        instance = Path(folder, "instance.1")
        if not instance.exists():
            write_whole(str(instance), secrets.token_hex(5), 0o600)
        self.instance = instance.read_text().strip()

    def load(self) -> list[Errand]:
        for draft in self._errands.glob(".*"):
            draft.unlink()
        return sorted(map(_read, self._errands.iterdir()), key=lambda errand: errand.attempt)

    def save(self, errand: Errand) -> None:
        write_whole(str(self._errands / str(errand.attempt)), msgspec.json.encode(errand).decode(), 0o600)

    def drop(self, attempt: int) -> None:
        with suppress(FileNotFoundError):
            (self._errands / str(attempt)).unlink()


def _read(path: Path) -> Errand:
    """To go on without one would run its job a second time."""
    try:
        fields = msgspec.json.decode(text := path.read_bytes(), type=dict)
        if fields.get("format", FORMAT) != FORMAT:
            raise KunturError(f"{path} was written by a later version of Kuntur. Install that version again.")
        return msgspec.json.decode(text, type=Errand)
    except msgspec.DecodeError as error:
        remedy = "Cancel its job's copy in the other system, and then remove the file."
        raise KunturError(f"{path} is damaged: {error}. {remedy}") from None
