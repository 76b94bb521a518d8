"""Writing a key, a token or an address so that no reader sees half of it, or sees it with the wrong mode."""

import os
import tempfile


def write_whole(path: str, text: str, mode: int, *, replace: bool = True) -> None:
    """Without `replace`, a file that is there already wins, and FileExistsError is raised."""
    try:
        _write_by_way_of_a_draft(path, text, mode, replace)
    except OSError as error:
        # The draft's name would mean nothing to whoever reads of the error.
        raise OSError(error.errno, error.strerror, path) from None


def _write_by_way_of_a_draft(path: str, text: str, mode: int, replace: bool) -> None:
    folder = os.path.dirname(path) or "."
    descriptor, draft = tempfile.mkstemp(prefix=".", dir=folder)
    try:
        with open(descriptor, "w", encoding="utf-8", errors="surrogateescape") as file:
            file.write(text)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        (os.replace if replace else os.link)(draft, path)
    finally:
        if os.path.exists(draft):
            os.unlink(draft)
    parent = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(parent)
    finally:
        os.close(parent)
