"""A submit description, and the clusters of jobs that it stands for."""

from __future__ import annotations

from itertools import chain

from kuntur.config.reader import Reader, Statement
from kuntur.config.syntax import MacroError
from kuntur.config.text import read_text
from kuntur.errors import Finding, InputError
from kuntur.submit import advice, values
from kuntur.submit.builder import Builder
from kuntur.submit.context import ClusterPlan, Context
from kuntur.submit.files import Files
from kuntur.submit.findings import Findings
from kuntur.submit.items import load_items, row_splitter
from kuntur.submit.job import Job
from kuntur.submit.macros import FIRST_VARIABLE, PROCESS, ROW, STEP, Macros
from kuntur.submit.statement import QueueStatement, queue_arguments
from kuntur.submit.templates import submit_template

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from kuntur.classad.wire import WireAd
    from kuntur.config.lines import Lines

MAX_JOBS = 10_000_000
_ROWS_JUDGED = 1000
COMMAND_LINE = "the command line"
_DAG_WORDS = ("job", "parent", "vars", "retry", "script", "subdag", "splice", "final", "maxjobs", "config")


class Description:
    """`before` and `after` are further `name = value` lines; those `after` are read again at each queue statement.

    `queue` is what follows the word in a queue statement, for a text that has none.
    """

    def __init__(
        self, text: str, file: str, before: Sequence[str], after: Sequence[str], queue: str | None, submit_file: str
    ) -> None:
        if any("\0" in part for part in (text, queue or "", *before, *after)):
            raise InputError(file, 0, "It holds a NUL character.", "Remove it.")
        self.text = text
        self.file = file
        self.before = before
        self.after = after
        self.queue = queue
        self.submit_file = submit_file
        self._findings = Findings()

    @classmethod
    def from_file(
        cls, path: str, *, before: Sequence[str] = (), after: Sequence[str] = (), queue: str | None = None
    ) -> Description:
        try:
            return cls(read_text(path), path, before, after, queue, submit_file=path)
        except OSError as error:
            raise InputError(path, 0, f"Can't open the submit file: {error.strerror}.", "Check its name.") from None

    @classmethod
    def from_text(
        cls,
        text: str,
        file: str = "the submit description",
        *,
        before: Sequence[str] = (),
        after: Sequence[str] = (),
        queue: str | None = None,
    ) -> Description:
        return cls(text, file, before, after, queue, submit_file="")

    @property
    def findings(self) -> list[Finding]:
        """Complete once the clusters and their jobs have been consumed."""
        return self._findings.in_order()

    def clusters(self, context: Context) -> Iterator[ClusterPlan]:
        """Take each cluster's jobs before asking for the next cluster. Both may raise InputError."""
        self._findings = Findings()
        return _Submission(self, context, self._findings).clusters()


class _Submission:
    """One reading of a description. Macros change as it is read, so each job is built before reading goes on."""

    def __init__(self, description: Description, context: Context, findings: Findings) -> None:
        self._description = description
        self._context = context
        self._findings = findings
        self._macros = macros = Macros(context, description.file, description.submit_file)
        self._job = Job(context, macros, findings, Files())
        self._builder = Builder(self._job)
        self._reader = Reader(
            macros.for_reader,
            macros.define,
            is_submit=True,
            run_commands=not context.only_judges,
            template=lambda category, name: submit_template(context.config, category, name),
        )
        self._statements = self._queue_statements()
        self._upcoming: Iterator[None] | None = None
        self._job_count = 0

    def clusters(self) -> Iterator[ClusterPlan]:
        self._upcoming = next(self._statements, None)
        while (jobs := self._upcoming) is not None:
            cluster = self._context.next_cluster()
            self._macros.set_cluster(cluster)
            self._builder.begin_statement()
            self._macros.live[PROCESS] = 0
            next(jobs)
            ad = self._first_job(cluster)
            procs = self._later_jobs(jobs)
            yield ClusterPlan(cluster, ad, chain([{}], procs))
            for _ in procs:
                pass

    def _first_job(self, cluster: int) -> WireAd:
        try:
            ad = self._builder.first_job(cluster)
        except InputError:
            advice.review_failure(self._job, self._description.text)
            raise
        advice.review_job(self._job)
        return ad

    def _program(self) -> list[str | None]:
        """A change to this between queue statements starts a new cluster."""
        found = map(self._macros.definitions.get, ("executable", "cmd"))
        return [definition.value if definition else None for definition in found]

    def _later_jobs(self, jobs: Iterator[None]) -> Iterator[WireAd]:
        program, live, next_job = self._program(), self._macros.live, self._builder.next_job
        process = 0
        while True:
            for _ in jobs:
                live[PROCESS] = process = process + 1
                yield next_job()
            self._upcoming = next(self._statements, None)
            if self._upcoming is None or self._program() != program:
                return
            jobs = self._upcoming
            next(jobs)
            live[PROCESS] = process = process + 1
            differences = next_job()
            advice.review_job(self._job)
            yield differences

    def _queue_statements(self) -> Iterator[Iterator[None]]:
        """For each statement that has jobs, an iterator that sets the live macros for one job after another."""
        description = self._description
        self._read_extra(description.before)
        last: Statement | None = None
        for statement in self._reader.read(description.text, description.file):
            arguments = self._arguments_of(statement, last)
            yield from self._queue(arguments, statement.file, statement.line, statement.lines)
            last = statement
        if last is None:
            if description.queue is None:
                self._findings.add(description.file, 0, "It has no queue statement.", "End it with a line: queue")
            yield from self._queue(description.queue or "", description.file, 0, None)
        for warning in self._reader.warnings:
            self._findings.keep(warning)
        advice.review_file(self._job, description.text, description.file, last.line if last else None)

    def _read_extra(self, lines: Sequence[str]) -> None:
        for line in lines:
            for statement in self._reader.read(line, COMMAND_LINE):
                raise InputError(
                    COMMAND_LINE, 0, f"{values.excerpt(statement.text)!r} sets nothing.", "Write name=value."
                )

    def _arguments_of(self, statement: Statement, last: Statement | None) -> str:
        arguments = queue_arguments(statement.text)
        if arguments is None:
            problem = f"{values.excerpt(statement.text)!a} is neither 'name = value' nor a queue statement."
            is_dag = statement.text.lower().split(None, 1)[:1] in ([word] for word in _DAG_WORDS)
            remedy = "If this is a DAG, give it to condor_submit_dag." if is_dag else "Mend it, or start it with #."
        elif statement.file != self._description.file:
            problem, remedy = "An included file cannot have a queue statement.", "Move it to the submit file."
        elif self._description.queue is not None:
            problem, remedy = "There is a queue statement both here and on the command line.", "Keep one."
        elif last and any(self._job.text(command) for command in ("max_idle", "max_materialize")):
            problem, remedy = "max_idle and max_materialize allow only one queue statement.", "Use 'queue ... from'."
        else:
            return arguments
        raise InputError(statement.file, statement.line, problem, remedy)

    def _queue(self, arguments: str, file: str, line: int, following: Lines | None) -> Iterator[Iterator[None]]:
        self._read_extra(self._description.after)
        self._macros.begin_statement(file, line, [])
        self._builder.begin_statement()
        try:
            statement = QueueStatement(self._macros.for_reader.expand(arguments))
            items = load_items(statement, following, self._job) if statement.mode else [""]
        except MacroError as error:
            raise error.at(file, line) from None
        if statement.count == 0:
            self._findings.add(file, line, "A count of 0 queues one job, as in HTCondor 25.", "Remove the statement.")
        if items is None:
            # Any word will do for what cannot be known, and this one also passes for a number or a truth value.
            items, statement.slice = ["\x1f".join(["1"] * max(len(statement.variables), 1))], slice(None)
        rows = range(len(items))[statement.slice]
        self._count(len(rows) * max(statement.count, 1), file, line)
        if rows:
            variables = statement.variables or ["Item"]
            self._macros.begin_statement(file, line, variables)
            self._builder.begin_statement()
            yield self._jobs(statement, len(variables), items, rows)
        self._macros.end_statement()

    def _count(self, jobs: int, file: str, line: int) -> None:
        self._job_count += jobs
        if self._job_count > MAX_JOBS:
            problem = f"That makes {self._job_count:,} jobs, past the limit of {MAX_JOBS:,} in one submission."
            raise InputError(file, line, problem, "Submit them in parts.")

    def _jobs(self, statement: QueueStatement, columns: int, items: list[str], rows: range) -> Iterator[None]:
        macros, live, split = self._macros, self._macros.live, row_splitter(statement, columns)
        steps = range(max(statement.count, 1))
        if self._context.only_judges:
            rows, steps = rows[:_ROWS_JUDGED], steps[:2]
        for row in rows:
            live[ROW] = row
            live[FIRST_VARIABLE:] = split(items[row])
            macros.has_dollar = "$" in items[row]
            for live[STEP] in steps:
                yield
