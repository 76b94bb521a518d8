"""Rescue and save-point files: which nodes of a DAG are done."""

from __future__ import annotations

import os
import time

from kuntur.config import Config
from kuntur.config.text import read_text
from kuntur.dag import board as states
from kuntur.dag.board import Board, Run
from kuntur.dag.model import SERVICE, Dag
from kuntur.dag.options import Options
from kuntur.dag.properties import NO_NODE, PROPERTIES
from kuntur.dag.words import BadLine, Lines, Words
from kuntur.durable import write_in_parts
from kuntur.errors import Finding, InputError, KunturError

_LAST_NUMBER = 999


def rescue_file(options: Options, number: int) -> str:
    return f"{options.dags[0]}{'_multi' * (len(options.dags) > 1)}.rescue{number:03}"


def _numbers(options: Options) -> list[int]:
    return [number for number in range(1, _LAST_NUMBER + 1) if os.path.exists(rescue_file(options, number))]


def save_file(options: Options, name: str) -> str:
    folder = os.path.dirname(options.dags[0]) if options.uses_dag_folder else ""
    return os.path.join(folder, name) if "/" in name else os.path.join(folder, "save_files", name)


def start_file(options: Options, config: Config) -> tuple[str, int]:
    """The file that a new run starts from, if any, and its number if it is a numbered rescue file."""
    if options.names_a_start:
        number = options.rescue_number or 0
        path = options.rescue_file or (
            rescue_file(options, number) if number else save_file(options, options.save_file)
        )
        if not os.path.isfile(path):
            raise KunturError(f"The DAG cannot start from {path}: there is no such file.")
        return path, number
    is_wanted = config.boolean("DAGMAN_AUTO_RESCUE") if options.auto_rescue is None else options.auto_rescue
    numbers = _numbers(options) if is_wanted and not options.is_forced else []
    return (rescue_file(options, numbers[-1]), numbers[-1]) if numbers else ("", 0)


def set_aside_later_rescues(options: Options) -> None:
    """Those that -force or -DoRescueFrom goes back before."""
    if options.is_forced or options.rescue_number:
        for number in _numbers(options):
            if number > (options.rescue_number or 0):
                os.replace(rescue_file(options, number), f"{rescue_file(options, number)}.old")


def next_rescue_number(options: Options, config: Config) -> int:
    return min(max(_numbers(options), default=0) + 1, config.integer("DAGMAN_MAX_RESCUE_NUM"), _LAST_NUMBER)


def apply_start_file(dag: Dag, path: str, config: Config) -> None:
    lines = Lines(read_text(path), path)
    for line in lines:
        words = Words(line)
        try:
            if (keyword := words.take().upper()) not in ("DONE", "RETRY"):
                raise BadLine("A rescue file has only DONE and RETRY lines")
            name, (attribute, read) = words.take(NO_NODE), PROPERTIES[keyword]
            value = read(words)
        except BadLine as bad:
            raise InputError(path, lines.number, f"{bad.reason}.", "Mend the line, or remove it.") from None
        if node := dag.named.get(name):
            setattr(node, attribute, value)
        else:
            found = Finding(path, lines.number, f"The DAG has no node {name}.", "Remove the line.")
            (dag.objections if config.integer("DAGMAN_USE_STRICT") else dag.warnings).append(found)


def write_rescue(path: str, options: Options, board: Board, resets_retries: bool) -> None:
    done = [run for run in board.work() if run.state == states.DONE]
    failed = [run.node.name for run in board.runs if run.state == states.FAILED and run.node.kind != SERVICE]
    notes = [f"Total number of Nodes: {board.total}", f"Nodes premarked DONE: {len(done)}"]
    notes += [f"Nodes that failed: {len(failed)}", f"  {','.join([*failed, '<ENDLIST>'])}"]
    retries = []
    for run in board.work():
        most, unless = run.node.retries
        if most and run.state != states.DONE and not resets_retries:
            ending = "" if unless is None else f" UNLESS-EXIT {unless}"
            retries.append(f"RETRY {run.node.name} {most - run.retry}{ending}\n")
    write_in_parts(path, [*_text("Rescue", options, notes, done), *retries])


def write_save_point(options: Options, run: Run, done: list[Run]) -> None:
    path = save_file(options, run.node.save_file)
    if "/" not in run.node.save_file:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    if os.path.exists(path):
        os.replace(path, f"{path}.old")
    write_in_parts(path, _text("Save-point", options, [f"Written as node {run.node.name} started."], done))


def _text(kind: str, options: Options, notes: list[str], done: list[Run]) -> list[str]:
    title = f"{kind} file of {' '.join(options.dags)}, {time.strftime('%Y-%m-%d %H:%M:%S %Z')}"
    head = [f"# {line}\n" for line in (title, "Rescue DAG version: 2.0.1 (partial)", *notes)]
    return [*head, "\n", *(f"DONE {run.node.name}\n" for run in done)]
