"""What condor_q prints for one queue: a title, a table and totals."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from kuntur.cli.options import Arguments, UsageError
from kuntur.cli.output.flags import custom_layout, screen_width
from kuntur.cli.output.job_batches import BATCH_ATTRIBUTES, batch_table
from kuntur.cli.output.job_layouts import hold_codes_table, queue_layout
from kuntur.cli.output.job_renderers import remote_host, run_time
from kuntur.cli.output.job_rows import TREE_ATTRIBUTES, first_of_each_hold, ordered, standard_rows
from kuntur.cli.output.job_totals import Totals, totals_text
from kuntur.cli.output.record import Record, projection
from kuntur.cli.output.table import Layout, Renderer, Row, Table
from kuntur.client.tally import COUNTED_BY
from kuntur.errors import InputError

if TYPE_CHECKING:
    from kuntur.cli.queues import Queue
    from kuntur.config import Config


def chosen_view(arguments: Arguments, config: Config) -> str:
    """totals, custom, batch, hold-codes, or the name of a table with a line for each job."""
    if "totals" in arguments:
        return "totals"
    if arguments.every("af", "format") or arguments.value("print-format") not in (None, "!"):
        return "custom"
    if explicit := arguments.last("io", "goodput", "factory", "grid"):
        return explicit
    wish = arguments.last("batch", "nobatch")
    if wish == "batch":
        if "parallel" in arguments:
            raise UsageError("-parallel needs a line for each job. Leave out -batch.")
        return "batch"
    if holds := arguments.last("hold", "hold-codes"):
        return holds
    if by_status := arguments.last("run", "idle"):
        return "jobs" if "dag" in arguments and "parallel" not in arguments else by_status
    is_by_job = wish or "parallel" in arguments or not config.boolean("CONDOR_Q_DASH_BATCH_IS_DEFAULT")
    return "jobs" if is_by_job else "batch"


class QueueReport:
    def __init__(self, arguments: Arguments, config: Config, view: str) -> None:
        self._arguments = arguments
        self._config = config
        self._view = view
        self._screen = None if view in ("hold", "hold-codes") else screen_width(arguments)
        self._host = ""
        self._is_standard = False
        self.layout = self._layout()

    def _renderers(self) -> dict[str, Renderer]:
        times = run_time(is_cumulative="cumulative-time" in self._arguments)
        if "cputime" in self._arguments:
            times = Renderer(lambda _, job: job.number("RemoteUserCpu") or 0, "RemoteUserCpu", "%T")
        return {"CPU_TIME": times, "REMOTE_HOST": remote_host(lambda: self._host)}

    def _layout(self) -> Layout:
        arguments, view = self._arguments, self._view
        custom = custom_layout(arguments, self._renderers())
        if view == "totals":
            layout = Layout(Table(), has_summary=True)
            if custom:
                layout.has_title, layout.summary = custom.has_title, custom.summary or custom.table
            return layout
        if custom:
            custom.table.trims = "wide" in arguments and not self._screen
            return custom
        if view in ("batch", "hold-codes"):
            return Layout(hold_codes_table() if view == "hold-codes" else Table(), has_summary=view == "batch")
        return self._site_layout() or self._standard_layout()

    def _site_layout(self) -> Layout | None:
        knob = "Q_DEFAULT_" + f"{self._view.upper()}_" * (self._view != "jobs") + "PRINT_FORMAT_FILE"
        path = self._config.get(knob)
        if not path or self._arguments.every("print-format", "dag", "parallel"):
            return None
        from kuntur.cli.output.layout_file import read_layout

        try:
            layout = read_layout(path, self._renderers())
        except (InputError, OSError) as error:
            print(f"WARNING: {knob} is not used: {error}", file=sys.stderr)
            return None
        layout.table.is_guarded = True
        return layout

    def _standard_layout(self) -> Layout:
        self._is_standard = True
        time_heading = "CPU_TIME" if "cputime" in self._arguments else "RUN_TIME"
        names_nodes = "dag" in self._arguments and self._view in ("jobs", "run")
        return queue_layout(self._view, self._renderers(), time_heading, names_nodes=names_nodes)

    def write(self, queue: Queue, *, is_partial: bool, is_one_of_many: bool) -> bool:
        """Returns whether there was anything to show. Among many queues, an empty one is passed over."""
        self._host = queue.host
        layout, totals = self.layout, Totals()
        if self._view == "custom" and not (layout.has_title or layout.has_summary or layout.order):
            layout.table.write(queue.jobs(projection(layout.table.sources())), has_heading=layout.has_heading)
            return True
        table, rows = self._rows(queue, totals, is_partial, is_one_of_many)
        if is_one_of_many and not totals:
            return False
        if self._view != "custom":
            table.trims, table.line_width = not self._screen, self._screen and self._screen - 1
        if layout.has_title:
            print(f"\n\n-- {queue.title} @ {time.strftime('%m/%d/%y %H:%M:%S', time.localtime(queue.now))}")
        sys.stdout.write(table.heading() if layout.has_heading else "")
        table.write_rows(rows)
        if layout.has_summary:
            self._write_summary(totals.summary(queue.facts, queue.is_mine))
        return True

    def _rows(
        self, queue: Queue, totals: Totals, is_partial: bool, is_one_of_many: bool
    ) -> tuple[Table, Iterable[Row]]:
        table, draws_dags = self.layout.table, "dag" in self._arguments
        if self._view == "totals":
            totals.add(queue.shares(["JobUniverse"]))
            return table, []
        if self._view == "batch":
            shares = list(queue.shares(BATCH_ATTRIBUTES))
            totals.add(shares)
            return batch_table(
                shares,
                knows_all_jobs=not is_partial,
                names_nodes=draws_dags,
                always_shows_holds=is_one_of_many,
                screen=self._screen,
            )
        sources = [*table.sources(), *COUNTED_BY, *TREE_ATTRIBUTES, *(source for source, _ in self.layout.order)]
        jobs = totals.counting(queue.jobs(projection(sources)))
        if self._is_standard:
            draws_nodes = "parallel" in self._arguments
            return table, standard_rows(
                table, jobs, draws_dags=draws_dags, draws_nodes=draws_nodes, screen=self._screen
            )
        shown = first_of_each_hold(jobs) if self._view == "hold-codes" else ordered(jobs, self.layout.order)
        return table, [table.row(job) for job in shown]

    def _write_summary(self, summary: Record) -> None:
        is_old_style = self._config.boolean("CONDOR_Q_SHOW_OLD_SUMMARY")
        gap = "\n" * (self._view != "totals" or is_old_style)
        if table := self.layout.summary:
            print(table.heading() + gap + table.line(table.row(summary)))
        else:
            print(gap + totals_text(summary, is_old_style=is_old_style))
