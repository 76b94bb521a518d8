"""Judges a DAG, and the submit files and sub-DAGs of its nodes, with no pool at hand."""

from __future__ import annotations

import contextlib
import os
import re
from itertools import count

from kuntur.config import Config
from kuntur.config.spelling import nearest
from kuntur.dag.model import JOIN, SUBDAG, Dag, Mistake, Node
from kuntur.dag.nodejobs import describe, node_macros, placed
from kuntur.dag.options import Options, config_file_of, config_of, variables_of
from kuntur.dag.reader import MAX_DEPTH, read_dag
from kuntur.dag.rules import rules_of
from kuntur.dag.shape import cycle_finding
from kuntur.errors import Finding, InputError, KunturError
from kuntur.submit.context import Context, this_process
from kuntur.submit.description import COMMAND_LINE

MOST_JUDGED = 500
_SHOWN_MISTAKES = 20
_MISSING_REMEDY = "It must be there when the node starts."


class Unfit(KunturError):
    """A DAG cannot run, for these reasons."""

    def __init__(self, findings: list[Finding]) -> None:
        more = [f"There are {len(findings) - _SHOWN_MISTAKES:,} more."] * (len(findings) > _SHOWN_MISTAKES)
        super().__init__("\nERROR: ".join([*map(str, findings[:_SHOWN_MISTAKES]), *more]))


def errors_of(dag: Dag) -> list[Finding]:
    """The mistakes of the DAG's own files."""
    mistakes = sorted(dag.mistakes, key=lambda mistake: mistake.reason.startswith("References"))
    return [*mistakes, *dag.objections, *filter(None, [cycle_finding(dag)])]


def check_dag_file(path: str, config: Config) -> list[Finding]:
    """All that condor_submit_dag would say of it. Runs and creates nothing."""
    options = Options([path])
    review = Review(config)
    try:
        review.judge(read_dag([path], options.reading(config)), options)
    except InputError as error:
        review.errors.append(error.finding)
    return review.errors + review.warnings


class Review:
    def __init__(self, config: Config) -> None:
        self.errors: list[Finding] = []
        self.warnings: list[Finding] = []
        self._pool_config = config
        self._owner, _, self._environ, self._now = this_process()
        self._seen: set[object] = set()
        self._judged = 0
        self._open: list[str] = []

    def judge(self, dag: Dag, options: Options) -> None:
        self.errors += errors_of(dag)
        self.warnings += dag.warnings
        if not (dag.nodes or dag.mistakes):
            self.warnings.append(Finding(options.dags[0], 0, "It has no nodes.", "Add a line: JOB NAME SUBMIT_FILE"))
        self._environ |= variables_of(dag, options)
        config = config_of(dag, options, self._pool_config)
        if path := config_file_of(dag, options, self._pool_config):
            from kuntur.config.check import check_config

            self.warnings += [finding for finding in check_config(config) if finding.file == path]
        self._judge_limits(dag, options, config)
        self._open.append(os.path.realpath(options.dags[0]))
        for node in dag.nodes:
            if node.kind != JOIN and not node.is_done:
                if node.pre or node.post or node.hold:
                    self._judge_scripts(node)
                if not node.is_noop:
                    self._judge_source(node, options, config)
        self._open.pop()

    def _judge_limits(self, dag: Dag, options: Options, config: Config) -> None:
        try:
            rules_of(options, config)
        except InputError as error:
            place = error.finding.file, error.finding.line
            self.warnings = [finding for finding in self.warnings if (finding.file, finding.line) != place]
            self.errors.append(error.finding)
        used = {node.category for node in dag.nodes} - {""} if dag.category_lines else set()
        unused = [] if dag.mistakes else [name for name in dag.category_lines if name not in used]
        for name in unused[:_SHOWN_MISTAKES]:
            meant = next((each for each in sorted(used) if each.lower() == name.lower()), None) or nearest(name, used)
            remedy = f"Did you mean {meant}?" if meant else f"Add a line: CATEGORY NODE {name}"
            problem = f"No node is in the category {name}, so this limits nothing."
            self.warnings.append(Finding(*dag.category_lines[name], problem, remedy))

    def _is_new(self, *key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _judge_scripts(self, node: Node) -> None:
        for script in (node.pre, node.post, node.hold):
            if script and self._is_new(path := os.path.join(node.folder, script.words[0]), "script"):
                if not os.path.exists(path):
                    self._warn(node, f"The script {path} of {node.name} does not exist.", _MISSING_REMEDY)
                elif not os.access(path, os.X_OK):
                    self._warn(node, f"The script {path} of {node.name} is not executable.", f"Run: chmod +x {path}")

    def _judge_source(self, node: Node, options: Options, config: Config) -> None:
        """Of the nodes that share a description and the names of their VARS, the first stands for all."""
        names = tuple([variable.name for variable in node.variables])
        if not self._is_new(self._open[-1], node.folder, node.inline or node.source, names):
            return
        path = os.path.join(node.folder, node.source)
        if not os.path.exists((node.folder or ".") if node.inline else path):
            missing = node.folder if node.inline else path
            if self._is_new(missing):
                self._warn(node, f"{missing}, which node {node.name} needs, does not exist.", _MISSING_REMEDY)
            return
        self._judged += 1
        if self._judged == MOST_JUDGED + 1:
            problem = f"Only the first {MOST_JUDGED} submit descriptions were checked."
            self._warn(node, problem, "The others are checked as their nodes start.")
        elif self._judged <= MOST_JUDGED:
            with contextlib.chdir(node.folder or "."):
                if node.kind == SUBDAG:
                    self._judge_subdag(node, options)
                else:
                    self._judge_description(node, path, config)

    def _judge_description(self, node: Node, path: str, config: Config) -> None:
        context = Context(
            config,
            self._owner,
            os.getcwd(),
            self._environ,
            self._now,
            count(1).__next__,
            check_files=False,
            dry_run=True,
            only_judges=True,
        )
        may_change = node.pre is not None and node.inline is None
        try:
            description = describe(node, config, node_macros(node, 1, 0, 0, 0))
            may_change |= bool(node.pre or node.parents) and bool(re.search(r"(?im)^\s*include\b", description.text))
            clusters = len(list(description.clusters(context)))
        except InputError as error:
            (self.warnings if may_change else self.errors).append(placed(node, error.finding, path))
            return
        if clusters > 1:
            problem = f"The jobs of {node.name} need {clusters} clusters, and a node has one."
            self.errors.append(Finding(node.file, node.line, problem, "Make a node of each executable."))
        for finding in description.findings:
            if finding.file != COMMAND_LINE and self._is_new(str(placed(node, finding, path))):
                self.warnings.append(placed(node, finding, path))

    def _judge_subdag(self, node: Node, outer: Options) -> None:
        """A PRE script may write the file anew, and a parent those that it names."""
        if os.path.realpath(node.source) in self._open or len(self._open) > MAX_DEPTH:
            self._warn(node, f"{node.source} runs itself.", "Unless a script ends that, it never ends.")
            return
        options, first = outer.for_subdag(node.source, 0, is_retry=False), len(self.errors)
        try:
            self.judge(read_dag(options.dags, options.reading(self._pool_config)), options)
        except InputError as error:
            self.errors.append(error.finding)
        found = self.errors[first:]
        lacks_files = any(isinstance(each, Mistake) and "does not exist" in each.reason for each in found)
        if node.pre or (node.parents and lacks_files):
            self.warnings += found
            del self.errors[first:]

    def _warn(self, node: Node, problem: str, remedy: str) -> None:
        self.warnings.append(Finding(node.file, node.line, problem, remedy))
