"""kuntur backup"""

import os
import tempfile
from contextlib import closing

from kuntur.cli.options import Arguments, Command, UsageError
from kuntur.config import load_config
from kuntur.errors import KunturError

COMMAND = Command(
    "kuntur backup",
    "Copy the queue, the history and the usage records to a file, while the pool runs.",
    "FILE",
    [],
    "kuntur backup /var/backups/pool.kuntur",
)


def _back_up(arguments: Arguments) -> int:
    from kuntur.store.copy import copy_store
    from kuntur.store.location import open_as_administrator, sqlite_path
    from kuntur.store.sqlite import Sqlite

    if len(arguments.words) != 1:
        raise UsageError("Name the one file to write.")
    config, path = load_config("NEGOTIATOR"), os.path.abspath(arguments.words[0])
    if os.path.isdir(path):
        raise KunturError(f"{path} is a folder. Name a file, such as {os.path.join(path, 'pool.kuntur')}.")
    if os.path.realpath(path) == os.path.realpath(sqlite_path(config)):
        raise KunturError(f"{path} is the store itself. Name another file.")
    if not os.access(os.path.dirname(path), os.W_OK | os.X_OK):
        raise KunturError(f"Cannot write {path}. Name a file in a folder that exists, and that you may write to.")
    with tempfile.TemporaryDirectory(dir=os.path.dirname(path), prefix=".kuntur-") as folder:
        draft = os.path.join(folder, "backup")
        with closing(open_as_administrator(config)) as store, closing(Sqlite(draft)) as backup:
            counts = copy_store(store, backup)
            backup.execute("PRAGMA journal_mode = DELETE")
        os.chmod(draft, 0o600)
        os.replace(draft, path)
    print(f"Wrote {counts['queued']} queued jobs and {counts['departed']} from the history to {path}.")
    return 0


def main() -> int:
    return COMMAND.run(_back_up)
