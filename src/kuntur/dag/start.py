"""Takes a DAG from its files to the point where it can run: afresh, or where an earlier process left it."""

from __future__ import annotations

import gc
import os
import re
import time

from kuntur.classad import ClassAd
from kuntur.client.connection import connect
from kuntur.client.session import Session
from kuntur.config import Config, load_config
from kuntur.dag import journal, rescue
from kuntur.dag.check import Unfit, errors_of
from kuntur.dag.gateway import Gateway
from kuntur.dag.journal import Began, Finished, Journal, Past, read_journal
from kuntur.dag.launch import lock
from kuntur.dag.logs import Diary
from kuntur.dag.options import Options, config_of
from kuntur.dag.reader import read_dag
from kuntur.dag.runner import Runner, Setting, Signals
from kuntur.dag.submitter import Submitter
from kuntur.errors import InputError, KunturError
from kuntur.version import VERSION


def run_dag(options: Options) -> int:
    """Returns the DAG's exit status."""
    signals = Signals()
    # What is made until the run begins lives to its end.
    gc.disable()
    cluster = os.environ.get("CONDOR_ID", "").partition(".")[0]
    dag_id, diary = int(cluster) if cluster.isdecimal() else 0, Diary(options.out_file)
    diary.say(f"** condor_dagman of Kuntur {VERSION}, job {dag_id}.0, pid {os.getpid()}: {' '.join(options.dags)}")
    try:
        with lock(options) as held:
            exit_code = _run(options, dag_id, diary, signals)
            os.remove(held.name)
    except (KunturError, OSError) as error:
        diary.say(f"ERROR: {error}")
        diary.exiting(dag_id, 1)
        raise
    diary.exiting(dag_id, exit_code)
    return exit_code


def _run(options: Options, dag_id: int, diary: Diary, signals: Signals) -> int:
    pool_config = load_config("DAGMAN")
    gateway = Gateway(Session(connect(pool_config)), diary.say)
    own = _own_job(options, dag_id, gateway)
    identity = f"{dag_id}@{own.integer('QDate')}" if dag_id else f"process {os.getpid()}@{time.time()}"
    past = _past(options, identity)
    if past.finished:
        return past.finished.exit_code
    dag = read_dag(options.dags, options.reading(pool_config))
    config = config_of(dag, options, pool_config)
    nodes_log, is_recovering = _nodes_log(options, config, dag_id), past.began is not None
    began = _began(options, config, identity, past.began)
    if began.start_file:
        diary.say(f"Starting from {began.start_file}.")
        rescue.apply_start_file(dag, began.start_file, config)
    if errors := errors_of(dag):
        raise Unfit(errors)
    for warning in dag.warnings:
        diary.say(f"Warning: {warning}")
    open(nodes_log, "a" if is_recovering else "w").close()
    records = Journal(options.file("journal"), past.length)
    if began != past.began:
        records.write([began], is_durable=True)
        past.add(began)
    submitter = Submitter(options, pool_config, config, own, nodes_log)
    setting = Setting(options, config, dag, own, began, nodes_log, is_recovering)
    runner = Runner(setting, past, records, gateway, submitter, diary, signals)
    gc.freeze()
    gc.enable()
    exit_code = runner.run()
    records.write([Finished(exit_code)], is_durable=True)
    return exit_code


def _own_job(options: Options, dag_id: int, gateway: Gateway) -> ClassAd:
    """Run by hand, the runner has no job, and its nodes belong to none."""
    if not dag_id:
        return ClassAd()
    own = gateway.own_job(dag_id)
    own["JobBatchName"] = own.string("JobBatchName", f"{os.path.basename(options.dags[0])}+{dag_id}")
    own["JobBatchId"] = own.string("JobBatchId", f"{dag_id}.0")
    return own


def _past(options: Options, identity: str) -> Past:
    """What this job did before, or what an earlier submission left unfinished."""
    starts_anew = (options.is_forced or options.names_a_start) and not options.recovers
    try:
        past = read_journal(options.file("journal"))
    except InputError:
        if not starts_anew:
            raise
        return Past()
    is_own = past.began is not None and past.began.job == identity
    return past if is_own or (past.is_unfinished and not starts_anew) else Past()


def _began(options: Options, config: Config, identity: str, earlier: Began | None) -> Began:
    if earlier and earlier.job == identity:
        return earlier
    start = earlier.start_file if earlier else rescue.start_file(options, config)[0]
    rescue.set_aside_later_rescues(options)
    return Began(journal.VERSION, identity, time.time(), start, rescue.next_rescue_number(options, config))


def _nodes_log(options: Options, config: Config, dag_id: int) -> str:
    folder, name = os.path.split(os.path.abspath(options.dags[0]))
    macros = {"DAG_DIR": folder, "DAG_FILE": name, "CLUSTER": str(dag_id), "OWNER": os.environ.get("USER", "")}
    pattern = config.string("DAGMAN_DEFAULT_NODE_LOG")
    return os.path.abspath(re.sub(r"@\((\w+)\)", lambda macro: macros.get(macro[1], macro[0]), pattern))
