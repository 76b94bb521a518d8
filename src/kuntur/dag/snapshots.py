"""Pictures of a run: its job's attributes, the node status file, the dot file and the metrics file."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator
from itertools import count

from kuntur.classad import quote
from kuntur.classad.wire import WireAd
from kuntur.config import Config
from kuntur.config.text import read_text
from kuntur.dag import board as states
from kuntur.dag.board import Board, Run
from kuntur.dag.model import JOIN, PROVISIONER, SERVICE, SUBDAG, Dag, DotFile
from kuntur.dag.shape import statistics
from kuntur.durable import write_in_parts
from kuntur.version import HTCONDOR_VERSION

_COUNTS = (
    *(("Done", "Done", states.DONE), ("Prerun", "Pre", states.IN_PRE), ("Queued", "Queued", states.SUBMITTED)),
    *(("Postrun", "Post", states.IN_POST), ("Ready", "Ready", states.READY), ("Unready", "Unready", states.NOT_READY)),
    *(("Futile", "Futile", states.FUTILE), ("Failed", "Failed", states.FAILED)),
)
"""Each state's name in the job's ad and in the status file."""
_STATE_NAMES = ("NOT_READY", "READY", "PRERUN", "SUBMITTED", "POSTRUN", "DONE", "ERROR", "FUTILE")
_DOT_STYLES = {
    states.IN_PRE: ("Pre", "style=dotted"),
    states.SUBMITTED: ("R", "peripheries=2"),
    states.IN_POST: ("Post", "style=dotted"),
    states.DONE: ("Done", "style=bold"),
    states.FAILED: ("E", "shape=box"),
}


def job_attributes(board: Board) -> WireAd:
    jobs = board.jobs
    return {f"DAG_Nodes{name}": board.counts[state] for name, _, state in _COUNTS} | {
        "DAG_NodesTotal": board.total,
        "DAG_Status": board.status,
        "DAG_JobsSubmitted": jobs.submitted,
        "DAG_JobsIdle": jobs.idle,
        "DAG_JobsHeld": jobs.held,
        "DAG_JobsRunning": jobs.running,
        "DAG_JobsCompleted": jobs.succeeded,
    }


def status_text(board: Board, dags: list[str], state: int, now: int, next_update: int) -> Iterator[str]:
    whole: dict[str, object] = {"DagFiles": f"{{\n    {', '.join(map(quote, dags))}\n  }}", "Timestamp": now}
    whole |= {"DagStatus": state, "NodesTotal": board.total}
    whole |= {f"Nodes{name}": board.counts[each] for _, name, each in _COUNTS}
    yield _ad("DagStatus", whole | {"JobProcsHeld": board.jobs.held, "JobProcsIdle": board.jobs.idle + board.jobs.held})
    for run in board.runs:
        if run.node.kind != JOIN:
            yield _ad("NodeStatus", _node_status(run))
    yield _ad("StatusEnd", {"EndTime": now, "NextUpdate": next_update})


def _node_status(run: Run) -> dict[str, object]:
    jobs = run.jobs if run.state == states.SUBMITTED else None
    return {
        "Node": quote(run.node.name),
        "NodeStatus": run.state,
        "StatusDetails": quote(("not_idle" if jobs.running else "idle") if jobs else run.detail.partition("\n")[0]),
        "RetryCount": run.retry,
        "JobProcsQueued": jobs.left if jobs else 0,
        "JobProcsHeld": len(jobs.held) if jobs else 0,
    }


def _ad(kind: str, fields: dict[str, object]) -> str:
    def line(name: str, value: object) -> str:
        return f"  {name} = {value};" + (f' /* "STATUS_{_STATE_NAMES[int(str(value))]}" */' if name == kind else "")

    return "\n".join(["[", f'  Type = "{kind}";', *(line(*field) for field in fields.items()), "]\n"])


def write_dot(dot: DotFile, board: Board, title: str) -> None:
    def text(name: str) -> str:
        return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'

    lines = ["digraph DAG {\n", f"    label={text(title)};\n", read_text(dot.header) + "\n" if dot.header else ""]
    for run in board.runs:
        letter, style = _DOT_STYLES.get(run.state, ("I", "shape=ellipse"))
        look = "shape=point" if run.node.kind == JOIN else f"{style} label={text(f'{run.node.name} ({letter})')}"
        lines.append(f"    {text(run.node.name)} [{look}];\n")
    for run in board.runs:
        lines += [f"    {text(run.node.name)} -> {text(child.name)};\n" for child in dict.fromkeys(run.node.children)]
    numbered = (f"{dot.path}.{number}" for number in count())
    write_in_parts(dot.path if dot.overwrites else next(p for p in numbered if not os.path.exists(p)), [*lines, "}\n"])


def metrics_text(dag: Dag, board: Board, config: Config, facts: dict[str, object]) -> str:
    groups = {SUBDAG: "dag_nodes", SERVICE: "service_nodes"}
    tally = Counter((groups.get(run.node.kind, "nodes"), run.state) for run in board.runs if run.node.kind != JOIN)
    is_old = config.integer("DAGMAN_METRICS_FILE_VERSION") == 1
    counts = {}
    for group in ("nodes", "dag_nodes", "service_nodes")[: 2 if is_old else 3]:
        counts[group] = sum(number for (each, _), number in tally.items() if each == group)
        counts |= {f"{group}_failed": tally[group, states.FAILED], f"{group}_succeeded": tally[group, states.DONE]}
    counts["total_nodes"] = tally.total()
    counts["total_nodes_run"] = sum(n for (_, state), n in tally.items() if state in (states.DONE, states.FAILED))
    metrics = {"client": "condor_dagman", "version": HTCONDOR_VERSION, "type": "metrics", **facts}
    if is_old:
        metrics |= {name.replace("nodes", "jobs"): number for name, number in counts.items()}
    else:
        metrics |= {"metrics_version": 2, "has_final_node": dag.final is not None, **counts}
        metrics["provisioner_nodes"] = sum(node.kind == PROVISIONER for node in dag.nodes)
        metrics |= {f"jobs_{name}": getattr(board.jobs, name) for name in ("submitted", "succeeded", "failed")}
    if config.boolean("DAGMAN_REPORT_GRAPH_METRICS"):
        figures = statistics(dag)
        names = {"height": "GraphHeight", "width": "GraphWidth", "num_edges": "NumArcs", "num_vertices": "TotalNodes"}
        metrics |= {f"graph_{name}": figures.get(figure, 0) for name, figure in names.items()}
    return json.dumps(metrics | {"DagStatus": board.status}, indent=4, separators=(",", ":")) + "\n"
