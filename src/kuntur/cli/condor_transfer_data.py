"""condor_transfer_data: fetch the output of jobs that were submitted with -spool."""

import sys
import time
from contextlib import closing

from kuntur.classad import ClassAd
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.selecting import CONSTRAINT, NAME, POOL, VERSION, open_session, selection_of
from kuntur.config import load_config
from kuntur.errors import KunturError
from kuntur.job_terms import COMPLETED
from kuntur.protocol.jobs import DescribeQueue, EditJobs, QueryJobs, Selection
from kuntur.transfer.spooling import Spooler
from kuntur.version import print_version

COMMAND = Command(
    "condor_transfer_data",
    "Fetch the output and the events of jobs that were submitted with -spool or -remote.",
    "[OPTIONS] CLUSTER.PROC... CLUSTER... USER...",
    (Option("a|ll", "All your spooled jobs"), CONSTRAINT, NAME, POOL, VERSION),
    "condor_transfer_data -pool cm.example.org -name ap.example.org 40",
    refused="ad|dr",
    ineffective="d|ebug",
)


def _fetch(arguments: Arguments) -> int:
    if "version" in arguments:
        return print_version()
    if bool(arguments.words or "constraint" in arguments) == ("all" in arguments):
        raise UsageError("Name jobs by id, user or -constraint, or give -all by itself.")
    session = open_session(load_config(), arguments)
    selection = selection_of(arguments.words, arguments, ["StageInFinish > 0"])
    insist = session.connection.insist
    # A job's ad says where its files are written, so nobody is given another's by accident.
    caller = insist(DescribeQueue(selection.access_point)).caller
    ads = [ad for ad in map(ClassAd.from_wire, session.ads(QueryJobs(selection))) if ad.string("User") == caller]
    if not ads:
        raise KunturError(f"None of those jobs is in the queue, owned by {caller} and submitted with -spool.")
    print("Fetching data files...")
    fetched = []
    with closing(Spooler(insist)) as spooler:
        for ad in ads:
            job = ad.integer("ClusterId"), ad.integer("ProcId")
            if ad.integer("JobStatus") != COMPLETED:
                print("WARNING: Job {}.{} has not completed, so more may come.".format(*job), file=sys.stderr)
            try:
                spooler.download(ad)
                fetched.append(job)
            except KunturError as error:
                print(f"ERROR: {error}", file=sys.stderr)
    if fetched:
        insist(EditJobs(Selection(fetched, access_point=selection.access_point), {"StageOutFinish": int(time.time())}))
    return int(len(fetched) < len(ads))


def main() -> int:
    return COMMAND.run(_fetch)
