"""Show and set the priorities of users and groups."""

import re
import sys
import time
from typing import Any

from kuntur.classad import ClassAd
from kuntur.classad.wire import WireAd
from kuntur.cli.options import Arguments, Command, Given, Option, UsageError
from kuntur.cli.output.flags import custom_layout
from kuntur.cli.output.priority_table import MOST, PRIORITIES, QUOTAS, USAGE, PriorityTable, resource_lines
from kuntur.cli.output.record import Record
from kuntur.cli.selecting import CONSTRAINT, all_of, constraints
from kuntur.client.connection import Connection, connect
from kuntur.config import load_config
from kuntur.protocol.sharing import ChangeAccount, QueryAccounting, QueryResources, ResetUsage

COMMAND = Command(
    "condor_userprio",
    "Show the priorities and usage of the users active in the last day, or change one.",
    "[OPTIONS] [USER@DOMAIN]...",
    [
        Option("setprio", "Set a user's real priority", "USER VALUE"),
        Option("setfactor", "Set the priority factor of a user or a group", "USER VALUE"),
        Option("setfloor", "Serve a user first until they have this much; 0 clears it", "USER VALUE"),
        Option("setceiling", "Let a user have no more than this; -1 clears it", "USER VALUE"),
        Option("setaccum", "Set a user's total usage, in seconds", "USER VALUE"),
        Option("setbegin", "Set when a user's usage began, as a Unix time", "USER VALUE"),
        Option("setlast", "Set when a user last ran a job, as a Unix time", "USER VALUE"),
        Option("resetusage", "Set a user's total usage to 0", "USER"),
        Option("resetall", "Set every user's total usage to 0"),
        Option("del|ete", "Forget a user's priority, usage and settings", "USER"),
        Option("all", "Every column"),
        Option("mo|st", "The usual columns"),
        Option("prio|rity", "Effective and real priority, and factor"),
        Option("us|age", "Usage, and when it began and ended"),
        Option("q|uotas", "The groups' quotas"),
        Option("surplus", "Whether each group takes surplus"),
        Option("so|rtkey", "The key by which groups are served"),
        Option("groupid", "A number for each group"),
        Option("order", "The key by which groups are listed"),
        Option("allusers", "Inactive users too"),
        Option("activefrom", "Users active since this date", "MONTH DAY YEAR"),
        Option("hi|erarchical heir", "List users under their groups"),
        Option("fl|at", "Do not list users under their groups"),
        Option("grouporder", "List the groups first"),
        Option("grouprollup", "Count subgroups in their parents' sums"),
        Option("getres|list", "The slots that a user has", "USER"),
        Option("l|ong", "Print whole ads"),
        Option("leg|acy", "With -long, one ad with numbered attributes"),
        Option("mod|ular", "With -long, an ad for each user and group, as by default"),
        Option("af autof|ormat", "Print these values; after a colon, any of lhVr,tng", "EXPR...", modifiers=True),
        Option("col|lector neg|otiator", "Ask the manager, as by default"),
        CONSTRAINT,
        Option("in|putfile", "Read what -long printed from a file, with no pool", "FILE"),
        Option("p|ool", "Ask the pool whose manager is at this address", "HOST[:PORT]"),
        Option("name", "The negotiator's name, of which a pool has one", "NAME"),
    ],
    "condor_userprio -setfactor ana@example.org 500",
    ineffective="d|ebug",
)
_CHANGES: dict[str, tuple[Any, str]] = {
    "setprio": ("priority", "The priority of {} was set to {:f}"),
    "setfactor": ("factor", "The priority factor of {} was set to {:f}"),
    "setfloor": ("floor", "The floor of {} was set to {:.0f}"),
    "setceiling": ("ceiling", "The ceiling of {} was set to {:.0f}"),
    "setaccum": ("usage", "The Accumulated Usage of {} was set to {:f}"),
    "setbegin": ("begin", "The Begin Usage Time of {} was set to {:.0f}"),
    "setlast": ("last", "The Last Usage Time of {} was set to {:.0f}"),
    "resetusage": ("reset", "The accumulated usage of {} was reset"),
    "delete": ("delete", "The accountant record named {} was deleted"),
}
_COLUMNS = {
    "all": MOST | QUOTAS | PRIORITIES | {"begin", "last"},
    "most": MOST,
    "priority": PRIORITIES,
    "usage": USAGE | {"begin", "last"},
    "quotas": QUOTAS,
    "surplus": {"surplus"},
    "sortkey": {"sort_key"},
    "groupid": {"id"},
    "order": {"order"},
}
_DAY = 86400


def _connection(arguments: Arguments) -> Connection:
    return connect(load_config(), arguments.value("pool"))


def _change(connection: Connection, given: Given) -> None:
    setting, confirmation = _CHANGES[given.name]
    name, text = (*given.values, "0")[:2]
    try:
        value = float(int(text) if ":.0f" in confirmation else text)
    except (ValueError, OverflowError):
        kind = "a whole number" if ":.0f" in confirmation else "a number"
        raise UsageError(f"-{given.name} needs {kind} after the name, not {text!r}.") from None
    notes = connection.call(ChangeAccount(name, setting, value)).warnings
    print(confirmation.format(name, value))
    sys.stderr.writelines(f"{note}\n" for note in notes)


def _from_file(path: str) -> list[WireAd]:
    from kuntur.cli.output.ad_files import read_ads

    ads: dict[tuple[int, str], WireAd] = {}
    for index, record in enumerate(read_ads(path)):
        whole = record.ad.to_wire()
        for name, value in whole.items():
            found = re.fullmatch(r"(\D+)(\d+)", name) if "NumSubmittors" in whole else None
            ad = ads.setdefault((index, found[2].zfill(9) if found else ""), {"LastUpdate": whole.get("LastUpdate", 0)})
            ad[found[1] if found else name] = value
    return [ads[key] for key in sorted(ads) if "Name" in ads[key]]


def _as_one_ad(records: list[Record]) -> ClassAd:
    whole = ClassAd({"NumSubmittors": len(records), "LastUpdate": records[0].ad.integer("LastUpdate")})
    for number, record in enumerate(records, 1):
        whole.update({f"{name}{number}": value for name, value in record.ad.items() if name not in whole})
    return whole


def _active_since(arguments: Arguments) -> int:
    if "allusers" in arguments:
        return -1
    for given in arguments.every("activefrom")[-1:]:
        try:
            return int(time.mktime(time.strptime(" ".join(given.values), "%m %d %Y")))
        except ValueError:
            raise UsageError("-activefrom needs a month, a day and a year, as in 3 31 2025.") from None
    return int(time.time()) - _DAY


def _show(arguments: Arguments) -> None:
    constraint, layout = all_of(constraints(arguments)), custom_layout(arguments, {})
    active_since = _active_since(arguments)
    if path := arguments.value("inputfile"):
        ads = _from_file(path)
    else:
        ads = _connection(arguments).call(QueryAccounting("grouprollup" in arguments)).ads
    records = [record for record in map(Record, ads) if not constraint or record.holds(constraint)]
    if names := set(arguments.words):
        records = [r for r in records if names & {r.ad.string("Name"), r.ad.string("Name").rpartition("@")[0]}]
    if layout:
        layout.table.write(records)
    elif records and "long" in arguments and "legacy" in arguments:
        print(_as_one_ad(records).to_text(), end="")
    elif "long" in arguments:
        sys.stdout.writelines(record.ad.to_text() + "\n" for record in records)
    elif records:
        keys = {key for given in arguments.every(*_COLUMNS) for key in _COLUMNS[given.name]} or MOST
        order = arguments.last("hierarchical", "flat", "grouporder") or ""
        sys.stdout.writelines(PriorityTable([record.ad for record in records], keys, order, active_since).lines())


def _act(arguments: Arguments) -> int:
    if "name" in arguments:
        print("WARNING: -name has no effect, as a pool has one negotiator.", file=sys.stderr)
    if changes := arguments.every(*_CHANGES):
        connection = _connection(arguments)
        for given in changes:
            _change(connection, given)
    elif "resetall" in arguments:
        _connection(arguments).call(ResetUsage())
        print("The accumulated usage was reset for all users")
    elif name := arguments.value("getreslist"):
        sys.stdout.writelines(resource_lines(_connection(arguments).call(QueryResources(name)).slots, time.time()))
    else:
        _show(arguments)
    return 0


def main() -> int:
    return COMMAND.run(_act)
