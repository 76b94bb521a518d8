"""Finds the config files, and reads them in HTCondor's order."""

import os
import re
from collections.abc import Mapping

from kuntur.config import machine
from kuntur.config.defaults import is_unset_in_htcondor
from kuntur.config.detected import DETECTED, FIXED
from kuntur.config.macros import Expander
from kuntur.config.reader import Definition, Reader, Statement
from kuntur.config.settings import DETECTED_SOURCE, Config
from kuntur.config.syntax import MacroError
from kuntur.config.text import read_text
from kuntur.errors import Finding, InputError

ENVIRONMENT = "<Environment>"
MAX_CONFIG_BYTES = 16 * 2**20
MAX_LOCAL_FILES = 2000

_SYSTEM_FILES = ("/etc/condor/condor_config", "/usr/local/etc/condor_config")


def load_config(subsystem: str = "TOOL", environ: Mapping[str, str] | None = None, local_name: str = "") -> Config:
    """The config of this machine. Raises InputError."""
    loader = Loader(Config(subsystem, environ, local_name))
    loader.read_all()
    return loader.config


def _template(category: str, name: str) -> str | None:
    from kuntur.config.templates import template_text

    return template_text(category, name)


class Loader:
    """Fills one config."""

    def __init__(self, config: Config, run_commands: bool = True) -> None:
        self.config = config
        self._expander = Expander(self._consult, config.environ)
        self._run_commands = run_commands
        self._needs_local_files = True
        self.reader = Reader(
            self._expander, self._define, run_commands=run_commands, template=_template, prefixes=config.prefixes
        )
        self.reader.warnings = config.warnings
        self.reader.included = config.sources

    def read_all(self) -> None:
        config = self.config
        main = self._main_source()
        is_environment_only = main is not None and main.upper() == "ONLY_ENV"
        if main is None:
            config.is_personal = True
            state = config.environ.get("XDG_STATE_HOME") or os.path.join(self._home(), ".local", "state")
            config.define(Definition("LOCAL_DIR", os.path.join(state, "kuntur"), DETECTED_SOURCE))
        elif not is_environment_only:
            self._read_main(main)
        if not is_environment_only:
            self._read_local_sources()
            self._read_user_file()
        self._read_environment()
        self._read_persistent_settings()
        self.finish()

    def read_named(self, files: list[str]) -> None:
        """Read files that may be meant for another machine, whose local config files need not be here."""
        self._needs_local_files = False
        for file in files:
            self._read_main(file)
        self._read_local_sources()
        self.finish()

    def finish(self) -> None:
        config = self.config
        for key in FIXED:
            if definition := config.definitions.get(key):
                config.forget(key)
                problem = f"{definition.name} is detected, and this line does not change it."
                remedy = "Set NETWORK_HOSTNAME in its place." if key.endswith("hostname") else "Remove it."
                config.warnings.append(Finding(definition.file, definition.line, problem, remedy))
        for key in ("uid_domain", "filesystem_domain"):
            if key in config.definitions and self._is_blank(key):
                config.forget(key)
        for definition in [each for key, each in config.definitions.items() if key.startswith("auto_use_")]:
            if config.boolean(definition.name, default=False):
                category, _, name = definition.name[len("auto_use_") :].partition("_")
                self._follow("\n" * (definition.line - 1) + f"use {category} : {name}", definition.file)

    def _is_blank(self, key: str) -> bool:
        """Found without detecting anything, as no detected macro is blank."""
        expander = Expander(lambda name: "0" if name in DETECTED else self.config.raw(name), self.config.environ)
        definition = self.config.definitions[key]
        try:
            return not expander.expand(definition.value).strip()
        except MacroError as error:
            raise error.at(definition.file, definition.line) from None

    def _define(self, definition: Definition) -> None:
        # What was looked up until now was an earlier value, and not this one.
        self.config.consulted.discard(definition.name.lower())
        self.config.define(definition)

    def _consult(self, key: str) -> str | None:
        self.config.consulted.add(key)
        raw = self.config.raw(key)
        # `if defined X` and `X = $(X) more` were written for HTCondor, and must not find a default that it lacks.
        if raw and key not in DETECTED and self.config.definition(key) is None and is_unset_in_htcondor(key):
            return None
        return raw

    def _read_main(self, source: str) -> None:
        if not source.endswith("|") and source != os.devnull:
            self.config.define(Definition("CONFIG_ROOT", os.path.dirname(source) or ".", DETECTED_SOURCE))
        try:
            self._read_source(source)
        except OSError as error:
            raise InputError(
                source, 0, f"Cannot read this config: {error.strerror or error}.", "Check the file and CONDOR_CONFIG."
            ) from None

    def _read_source(self, source: str) -> None:
        """Read a file, or what a command prints if `source` ends in a bar. Raises OSError if that fails."""
        if not source.endswith("|"):
            self.read(read_text(source, MAX_CONFIG_BYTES), source)
        elif self._run_commands:
            from kuntur.config.includes import run_for_text

            self.read(run_for_text(source[:-1], self._expander), source)

    def read(self, text: str, file: str) -> None:
        self.config.sources.append(file)
        self._follow(text, file)

    def _follow(self, text: str, file: str) -> None:
        for statement in self.reader.read(text, file):
            if not statement.text.startswith("["):
                raise _not_a_setting(statement)

    def _main_source(self) -> str | None:
        if named := self.config.environ.get("CONDOR_CONFIG"):
            return named
        for file in _SYSTEM_FILES:
            if os.path.exists(file):
                return file
        home = machine.home_of("condor")
        return f"{home}/condor_config" if home and os.path.exists(f"{home}/condor_config") else None

    def _home(self) -> str:
        return self.config.environ.get("HOME") or machine.home_of(machine.user_name())

    def _read_local_sources(self) -> None:
        folders = self._read_local_folders([])
        self._read_local_files()
        self._read_local_folders(folders)

    def _read_local_folders(self, done: list[str]) -> list[str]:
        folders = self.config.words("LOCAL_CONFIG_DIR")
        if folders != done:
            for folder in folders:
                for file in self._files_in(folder):
                    self._read_local("LOCAL_CONFIG_DIR", file)
        return folders

    def _files_in(self, folder: str) -> list[str]:
        try:
            names = sorted(os.listdir(folder))
            excluded = re.compile(self.config.get("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP") or "(?!)")
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            problem = f"Cannot list {folder}: {error.strerror}."
            raise self.config.mistake("LOCAL_CONFIG_DIR", problem, "Make it readable by all.") from None
        except re.error as error:
            problem = f"This is not a regular expression: {error}."
            raise self.config.mistake("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP", problem, "Correct it.") from None
        paths = (os.path.join(folder, name) for name in names if not excluded.search(name))
        return [path for path in paths if os.path.isfile(path)]

    def _read_local_files(self) -> None:
        """Each file may change the list. Files that were already read are then passed over."""
        done: set[str] = set()
        while source := next((each for each in self._local_files() if each not in done), None):
            done.add(source)
            if len(done) > MAX_LOCAL_FILES:
                problem = f"LOCAL_CONFIG_FILE leads to more files than the limit of {MAX_LOCAL_FILES:,}."
                raise self.config.mistake("LOCAL_CONFIG_FILE", problem, "Look for a file that keeps adding to it.")
            self._read_local("LOCAL_CONFIG_FILE", source)

    def _local_files(self) -> list[str]:
        value = self.config.string("LOCAL_CONFIG_FILE")
        return [value] if value.endswith("|") else self.config.words("LOCAL_CONFIG_FILE")

    def _read_local(self, knob: str, source: str) -> None:
        if not self._needs_local_files and os.path.realpath(source) in map(os.path.realpath, self.config.sources):
            return
        try:
            self._read_source(source)
        except OSError as error:
            # HTCondor takes any word that starts with an F for false here.
            is_required = not self.config.string("REQUIRE_LOCAL_CONFIG_FILE").lower().startswith("f")
            if source.endswith("|") or (
                self._needs_local_files and is_required and self.config.boolean("REQUIRE_LOCAL_CONFIG_FILE")
            ):
                raise self.config.mistake(
                    knob,
                    f"Cannot read {source}: {error.strerror or error}.",
                    "Correct it, or set REQUIRE_LOCAL_CONFIG_FILE = False if it may be missing.",
                ) from None

    def _read_user_file(self) -> None:
        name = self.config.get("USER_CONFIG_FILE")
        if name and (os.geteuid() != 0 or self.config.is_personal):
            path = os.path.join(self._home(), ".condor", name)
            if os.access(path, os.R_OK):
                self._read_local("USER_CONFIG_FILE", path)

    def _read_persistent_settings(self) -> None:
        if self.config.subsystem != "TOOL" and self.config.is_set("ENABLE_PERSISTENT_CONFIG"):
            from kuntur.config.overrides import persistent_files

            for file in persistent_files(self.config):
                self._read_local("PERSISTENT_CONFIG_DIR", file)

    def _read_environment(self) -> None:
        environ = self.config.environ
        for variable in environ:
            name = variable[8:]
            if variable[:8].upper() == "_CONDOR_" and name.isascii() and name.replace(".", "_").isidentifier():
                try:
                    self.reader.assign(name, environ[variable].strip(), ENVIRONMENT)
                except MacroError as error:
                    raise error.at(variable, 0) from None


def _not_a_setting(statement: Statement) -> InputError:
    remedy = "Write 'NAME = value'. If it continues the line above, end that line with a backslash."
    if "@=" in statement.text:
        remedy = "Put a space before '@='."
    return InputError(statement.file, statement.line, f"{statement.text[:80]!r} sets nothing.", remedy)
