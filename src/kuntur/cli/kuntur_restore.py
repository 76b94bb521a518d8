"""kuntur restore"""

import os
import shutil
import tempfile
from contextlib import closing

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.client.connection import connect
from kuntur.config import Config, load_config
from kuntur.errors import KunturError
from kuntur.protocol.message import Refusal
from kuntur.protocol.store import TouchStore

COMMAND = Command(
    "kuntur restore",
    "Load a backup into the store that the config names. A running manager restarts onto it.",
    "[--force] FILE",
    [Option("force", "Replace a store that has jobs or history of its own")],
    "kuntur restore /var/backups/pool.kuntur",
)
_NO_BACKUP = "is not a backup that 'kuntur backup' wrote, or it is damaged or cut short"


def _restore(arguments: Arguments) -> int:
    from kuntur.store.copy import copy_store
    from kuntur.store.database import StoreError
    from kuntur.store.location import open_as_administrator
    from kuntur.store.sqlite import Sqlite

    if len(arguments.words) != 1:
        raise UsageError("Name the one backup to load.")
    config, path = load_config("NEGOTIATOR"), arguments.words[0]
    # A backup from an earlier version is brought up to date in a copy.
    with tempfile.TemporaryDirectory() as folder, closing(open_as_administrator(config)) as store:
        copy = shutil.copyfile(path, os.path.join(folder, "backup"))
        try:
            with closing(Sqlite(copy)) as backup:
                is_ours = list(backup.rows("SELECT 1 FROM sqlite_master WHERE name = 'format'"))
                is_whole = is_ours and list(backup.rows("PRAGMA quick_check(1)")) == [("ok",)]
        except StoreError as error:
            raise KunturError(f"{path} {_NO_BACKUP} ({str(error).removeprefix(f'{copy}: ')}).") from None
        if not is_whole:
            raise KunturError(f"{path} {_NO_BACKUP}.")
        with closing(Sqlite(copy)) as backup:
            backup.migrate()
            store.migrate()
            if "force" not in arguments and list(store.rows("SELECT 1 FROM clusters WHERE size > 0 LIMIT 1")):
                raise KunturError(f"There are jobs or history in {store.name}. To replace them, add --force.")
            counts = copy_store(backup, store)
        _prod_manager(config)
    print(f"Restored {counts['queued']} queued jobs and {counts['departed']} in the history.")
    return 0


def _prod_manager(config: Config) -> None:
    try:
        connect(config).call(TouchStore())
    except Refusal as refusal:
        # Either no manager runs, or it has just found the new store and is restarting.
        if refusal.code != "unavailable":
            raise


def main() -> int:
    return COMMAND.run(_restore)
