"""How a DAG is to be run, and the names of the files that it makes."""

from __future__ import annotations

import os
import re

import msgspec

from kuntur.config import Config
from kuntur.config.loader import Loader
from kuntur.config.text import read_text
from kuntur.dag.model import Dag
from kuntur.dag.reader import Reading
from kuntur.errors import KunturError


class Options(msgspec.Struct):
    """What condor_submit_dag passes to condor_dagman. None leaves a choice to the config."""

    dags: list[str]
    max_idle: int | None = None
    max_jobs: int | None = None
    max_pre: int | None = None
    max_post: int | None = None
    max_hold: int | None = None
    priority: int | None = None
    auto_rescue: int | None = None
    rescue_number: int | None = None
    rescue_file: str = ""
    save_file: str = ""
    config_file: str = ""
    lock_file: str = ""
    out_folder: str = ""
    program: str = ""
    notification: str = ""
    always_run_post: bool | None = None
    suppresses_notification: bool | None = None
    is_forced: bool = False
    recovers: bool = False
    uses_dag_folder: bool = False
    imports_environment: bool = False
    copied_variables: list[str] = []
    set_variables: list[str] = []

    def file(self, ending: str) -> str:
        """One of the files that are named after the first DAG."""
        return f"{self.dags[0]}.{ending}"

    @property
    def out_file(self) -> str:
        name = self.file("dagman.out")
        return os.path.join(self.out_folder, os.path.basename(name)) if self.out_folder else name

    @property
    def names_a_start(self) -> bool:
        return bool(self.rescue_number or self.rescue_file or self.save_file)

    def reading(self, config: Config) -> Reading:
        return Reading(
            self.uses_dag_folder,
            config.boolean("DAGMAN_ALLOW_ANY_NODE_NAME_CHARACTERS"),
            config.boolean("DAGMAN_MUNGE_NODE_NAMES"),
        )

    def arguments(self) -> list[str]:
        """The command line of condor_dagman."""
        words = [word for dag in self.dags for word in ("-Dag", dag)]
        for flag, field in VALUE_FLAGS.items():
            value = getattr(self, field)
            for each in value if isinstance(value, list) else [value] * (value not in (None, "")):
                words += [f"-{flag}", str(each)]
        return words + [f"-{flag}" for flag, (field, value) in SWITCHES.items() if getattr(self, field) is value]

    def for_subdag(self, file: str, priority: int, is_retry: bool) -> Options:
        return Options(
            [file],
            priority=priority or None,
            auto_rescue=self.auto_rescue,
            out_folder=os.path.abspath(self.out_folder) if self.out_folder else "",
            program=self.program,
            notification=self.notification,
            suppresses_notification=self.suppresses_notification,
            # A retry goes on from the rescue file that the failure left.
            is_forced=self.is_forced and not is_retry,
            uses_dag_folder=self.uses_dag_folder,
            imports_environment=self.imports_environment,
            copied_variables=self.copied_variables,
            set_variables=self.set_variables,
        )


NUMBER_FLAGS = {
    "MaxIdle": "max_idle",
    "MaxJobs": "max_jobs",
    "MaxPre": "max_pre",
    "MaxPost": "max_post",
    "MaxHold": "max_hold",
    "Priority": "priority",
    "AutoRescue": "auto_rescue",
    "DoRescueFrom": "rescue_number",
}
VALUE_FLAGS = NUMBER_FLAGS | {
    "RescueFile": "rescue_file",
    "load_save": "save_file",
    "Config": "config_file",
    "Lockfile": "lock_file",
    "outfile_dir": "out_folder",
    "dagman": "program",
    "notification": "notification",
    "include_env": "copied_variables",
    "insert_env": "set_variables",
}
SWITCHES = {
    "AlwaysRunPost": ("always_run_post", True),
    "DontAlwaysRunPost": ("always_run_post", False),
    "suppress_notification": ("suppresses_notification", True),
    "dont_suppress_notification": ("suppresses_notification", False),
    "force": ("is_forced", True),
    "DoRecovery": ("recovers", True),
    "UseDagDir": ("uses_dag_folder", True),
    "import_env": ("imports_environment", True),
}


def variables_of(dag: Dag, options: Options) -> dict[str, str]:
    """Those of ENV SET and -insert_env. Semicolons part them, or the mark that a list starts with."""
    variables = {}
    for text in (*dag.set_variables, *options.set_variables):
        entries = text[1:].split(text[0]) if re.match(r"[^\w\s]", text) else text.split(";")
        for entry in filter(None, map(str.strip, entries)):
            name, equals, value = entry.partition("=")
            if not (name and equals):
                raise KunturError(f"ENV SET and -insert_env take NAME=VALUE, not {entry!r}.")
            variables[name.strip()] = value
    return variables


def config_file_of(dag: Dag, options: Options, config: Config) -> str:
    named = {os.path.realpath(path) for path in (dag.config_file, options.config_file) if path}
    if len(named) > 1:
        raise KunturError(f"-config names {options.config_file}, and the DAG names {dag.config_file}. Keep one.")
    return options.config_file or dag.config_file or config.path("DAGMAN_CONFIG_FILE")


def config_of(dag: Dag, options: Options, pool_config: Config) -> Config:
    """The pool's config with the DAG's own on top."""
    if not (path := config_file_of(dag, options, pool_config)):
        return pool_config
    loader = Loader(pool_config.with_values({}))
    try:
        loader.read(read_text(path), path)
    except OSError as error:
        raise KunturError(f"Cannot read the DAG's config {path}: {error.strerror}.") from None
    return loader.config
