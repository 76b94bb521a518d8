"""kuntur import"""

import re
from collections.abc import Iterator
from contextlib import closing
from typing import Literal

from kuntur.classad import ClassAd
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.output.ad_files import stream_ads
from kuntur.client.connection import Connection, connect
from kuntur.config import load_config
from kuntur.errors import InputError
from kuntur.protocol.jobs import DescribeQueue
from kuntur.protocol.sharing import ChangeAccount
from kuntur.protocol.store import TouchStore
from kuntur.queue.attributes import Rejected, check_values

COMMAND = Command(
    "kuntur import",
    "Load an HTCondor pool's history, waiting jobs and priorities into this running pool. Jobs keep their ids.",
    "[--history FILE]... [--queue FILE] [--priorities FILE]",
    [
        Option("history", "HTCondor's history file, or the output of condor_history -long", "FILE"),
        Option("queue", "The output of condor_q -allusers -long. Its idle and held jobs are queued", "FILE"),
        Option("priorities", "The output of condor_userprio -allusers -long", "FILE"),
        Option("name", "The access point that gets the jobs. By default this machine's", "NAME"),
    ],
    "kuntur import --history /var/lib/condor/spool/history --queue queue.ads --priorities priorities.ads",
)

_HIGHEST_ID = 2**31 - 1
_SETTINGS: tuple[tuple[str, Literal["factor", "usage", "begin", "last", "floor", "ceiling"]], ...] = (
    ("PriorityFactor", "factor"),
    ("AccumulatedUsage", "usage"),
    ("WeightedAccumulatedUsage", "usage"),
    ("BeginUsageTime", "begin"),
    ("LastUsageTime", "last"),
    ("Floor", "floor"),
    ("Ceiling", "ceiling"),
)


def _jobs(arguments: Arguments, flag: str) -> Iterator[ClassAd]:
    for path in arguments.values(flag):
        for line, ad in stream_ads(path):
            has_id = 0 < ad.integer("ClusterId") <= _HIGHEST_ID and 0 <= ad.integer("ProcId", -1) <= _HIGHEST_ID
            if not (has_id and ad.string("Owner")):
                raise InputError(path, line, "This ad lacks a ClusterId, a ProcId or an Owner.", "List whole job ads.")
            try:
                check_values(ad.to_wire())
            except Rejected as error:
                raise InputError(path, line, str(error), "Remove that attribute.") from None
            yield ad


def _accounts(path: str) -> list[ClassAd]:
    """One ad for each account. The usual listing is a single ad, in which names end in the account's number."""
    accounts: list[ClassAd] = []
    for _, ad in stream_ads(path):
        numbered: dict[str, ClassAd] = {}
        for name, value in ad.items():
            if parts := re.fullmatch(r"(\D+)(\d*)", name):
                numbered.setdefault(parts[2], ClassAd())[parts[1]] = value
        accounts += [account for account in numbered.values() if account.string("Name") not in ("", "<none>")]
    if not accounts:
        raise InputError(path, 1, "No user is listed here.", "Save the output of 'condor_userprio -allusers -long'.")
    return accounts


def _set_priorities(connection: Connection, account: ClassAd) -> None:
    name = account.string("Name")
    for attribute, setting in _SETTINGS:
        if (value := account.number(attribute)) > 0:
            connection.insist(ChangeAccount(name, setting, value))
    # HTCondor lists the effective priority.
    if (effective := account.number("Priority")) > 0 and (factor := account.number("PriorityFactor")) > 0:
        connection.insist(ChangeAccount(name, "priority", max(0.5, effective / factor)))


def _import(arguments: Arguments) -> int:
    from kuntur.store.imports import Importer
    from kuntur.store.location import open_as_administrator

    if arguments.words or not arguments.every("history", "queue", "priorities"):
        raise UsageError("Name what to load with --history, --queue or --priorities.")
    config = load_config("NEGOTIATOR")
    connection = connect(config)
    access_point = connection.call(DescribeQueue(arguments.value("name") or "")).name
    # Every file is read through first, so that a mistake in one loads nothing.
    highest = max(
        (ad.integer("ClusterId") for flag in ("history", "queue") for ad in _jobs(arguments, flag)), default=0
    )
    accounts = [account for path in arguments.values("priorities") for account in _accounts(path)]
    if highest:
        with closing(open_as_administrator(config)) as database:
            importer = Importer(database, access_point, config.string("UID_DOMAIN"))
            importer.reserve_ids(highest)
            importer.add_history(_jobs(arguments, "history"))
            importer.add_waiting(_jobs(arguments, "queue"))
        connection.insist(TouchStore())
        for fate, count in importer.tally.items():
            print(f"{count} jobs {fate}.")
    elif files := arguments.values("history", "queue"):
        print(f"No job is listed in {' or '.join(files)}.")
    for account in accounts:
        _set_priorities(connection, account)
    if accounts:
        print(f"{len(accounts)} users and groups have their priorities.")
    return 0


def main() -> int:
    return COMMAND.run(_import)
