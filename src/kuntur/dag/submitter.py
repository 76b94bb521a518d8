"""Builds the cluster of a node that is about to be submitted."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable

from kuntur.classad import ClassAd, unparse
from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.dag import board as states
from kuntur.dag.board import Board, Run
from kuntur.dag.launch import prepare_subdag
from kuntur.dag.model import PROVISIONER, SERVICE, SUBDAG
from kuntur.dag.nodejobs import describe, literal, node_macros, parent_names, placed
from kuntur.dag.options import Options
from kuntur.errors import InputError, KunturError
from kuntur.submit.context import Context, this_process

_BY_DAG = 1
"""The JobSubmitMethod of a node."""


class Submitter:
    def __init__(self, options: Options, pool_config: Config, config: Config, own: ClassAd, nodes_log: str) -> None:
        self._options = options
        self._pool_config = pool_config
        self._config = config
        self._submit_config = config.for_subsystem("SUBMIT").with_values({"SUBMIT_SKIP_FILECHECKS": "true"})
        self._dag_id = own.integer("ClusterId")
        self._nodes_log = nodes_log
        self._owner, _, self.environ, _ = this_process()
        self._priority = config.integer("DAGMAN_DEFAULT_PRIORITY") if options.priority is None else options.priority
        self._records_retry = "retry" in map(str.lower, config.words("DAGMAN_NODE_RECORD_INFO"))
        self._before = _inherited(own, config)
        suppresses = options.suppresses_notification
        self._after = ["log ="] * config.boolean("DAGMAN_SUPPRESS_JOB_LOGS")
        if config.boolean("DAGMAN_SUPPRESS_NOTIFICATION") if suppresses is None else suppresses:
            self._after.append("notification = never")

    def build(self, run: Run, board: Board, cluster_id: Callable[[], int]) -> tuple[int, WireAd, list[WireAd]]:
        """Raises KunturError or OSError."""
        node, priority = run.node, self._priority + run.node.priority
        before = self._before + node_macros(node, self._dag_id, run.retry, board.status, board.counts[states.FAILED])
        before += [f"priority = {priority}"] * bool(priority)
        with contextlib.chdir(node.folder or "."):
            if node.kind == SUBDAG and self._config.boolean("DAGMAN_GENERATE_SUBDAG_SUBMITS"):
                prepare_subdag(self._options.for_subdag(node.source, priority, run.retry > 0), self._pool_config)
            context = Context(
                self._submit_config, self._owner, os.getcwd(), self.environ, time.time(), cluster_id, method=_BY_DAG
            )
            try:
                plans = describe(node, self._config, before, self._after).clusters(context)
                built = [(plan.cluster, plan.ad | self._marks(run), list(plan.procs)) for plan in plans]
            except InputError as error:
                raise KunturError(str(placed(node, error.finding, os.path.join(node.folder, node.source)))) from None
        if len(built) != 1:
            raise KunturError(f"Its description makes {len(built)} clusters of jobs, and a node has one.")
        if len(built[0][2]) > 1 and (node.kind == PROVISIONER or self._config.boolean("DAGMAN_PROHIBIT_MULTI_JOBS")):
            raise KunturError("It has several jobs, which a PROVISIONER and DAGMAN_PROHIBIT_MULTI_JOBS forbid.")
        return built[0]

    def _marks(self, run: Run) -> WireAd:
        """What makes a job a node. Its description cannot change these."""
        marks: WireAd = {
            "DAGNodeName": run.node.name,
            "DAGParentNodeNames": parent_names(run.node),
            "DAGManNodesLog": self._nodes_log,
            "SubmitEventNotes": f"DAG Node: {run.node.name}",
        }
        if self._dag_id:
            marks["DAGManJobId"] = self._dag_id
        if run.retry and self._records_retry:
            marks["DAGManNodeRetry"] = run.retry
        if run.node.kind == SERVICE:
            marks["DAGLifetimeJob"] = True
        return marks


def _inherited(own: ClassAd, config: Config) -> list[str]:
    """The submit commands that a node takes from its DAG's job, unless it has its own."""
    commands = {"JobBatchName": "batch_name", "JobBatchId": "batch_id"}
    commands |= {"AcctGroup": "accounting_group", "AcctGroupUser": "accounting_group_user"}
    lines = []
    for attribute, command in commands.items():
        if (value := own.string(attribute)).strip():
            lines.append(f"{command} = {literal(value)}")
    prefix, is_subdag = config.string("DAGMAN_INHERIT_ATTRS_PREFIX"), "DAGManJobId" in own
    for name in config.words("DAGMAN_INHERIT_ATTRS"):
        if (stored := own.get(prefix + name if is_subdag else name)) is not None:
            lines.append(f"My.{prefix}{name} = {literal(unparse(stored))}")
    return lines
