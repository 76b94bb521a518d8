"""The macros of one submission: the file's, the queue statement's and the built-in ones."""

from __future__ import annotations

import re
import time

from kuntur.config.macros import Expander
from kuntur.config.reader import Definition
from kuntur.config.syntax import MAX_VALUE_LENGTH, MacroError, template_of
from kuntur.submit.commands import command_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from kuntur.submit.context import Context

PROCESS, ROW, STEP, FIRST_VARIABLE = range(4)
"""Places in `Macros.live`."""

_COUNTERS = {"process": PROCESS, "procid": PROCESS, "row": ROW, "itemindex": ROW, "step": STEP}
_FROM_CONFIG = ("arch", "opsys", "opsysandver", "opsysmajorver", "opsysver", "spool")
_FIXED = {
    "cluster": "1",
    "clusterid": "1",
    "jobid": "$(ClusterId).$(ProcId)",
    "islinux": "1",
    "iswindows": "0",
    "request_cpus": "$(RequestCpus)",
    "request_memory": "$(RequestMemory)",
    "vm_memory": "$(Request_Memory)",
    "vm_vcpus": "$(Request_Cpus)",
}


class Macros:
    """`live` holds the values of the job in hand. `has_dollar` says that one of them may itself hold a macro."""

    def __init__(self, context: Context, file: str, submit_file: str) -> None:
        self.definitions: dict[str, Definition] = {}
        self.asked: set[str] = set()
        self.undefined: set[str] = set()
        self.live: list[int | str] = [0, 0, 0]
        self.has_dollar = False
        self.for_reader = Expander(self._raw, context.environ, context.cwd)
        self._for_jobs = Expander(self._raw, context.environ, context.cwd)
        self._config = context.config
        self._commands: dict[str, None] = {}
        self._variables: dict[str, int] = {}
        self._statement = (file, 0)
        year, month, day = time.strftime("%Y %m %d", time.localtime(context.now)).split()
        self._built_in = {"year": year, "month": month, "day": day, "submit_time": str(context.now), **_FIXED}
        self._built_in |= {"submit_file": submit_file, "node": ""}

    def define(self, definition: Definition) -> None:
        key = definition.name.lower().removeprefix("submit.")
        self.definitions[key] = definition
        if key.startswith("my.") or command_for(key):
            self._commands[key] = None

    def set_cluster(self, cluster: int) -> None:
        self._built_in["cluster"] = self._built_in["clusterid"] = str(cluster)

    def set_node(self, placeholder: str) -> None:
        self._built_in["node"] = placeholder

    def set_folder(self, folder: str) -> None:
        self._for_jobs.cwd = folder

    def begin_statement(self, file: str, line: int, variables: list[str]) -> None:
        self._statement = (file, line)
        self._variables = {name.lower(): FIRST_VARIABLE + place for place, name in enumerate(variables)}
        self.live[FIRST_VARIABLE:] = [""] * len(variables)

    def end_statement(self) -> None:
        self._variables = {}

    def names(self) -> list[str]:
        """The commands and attributes that are set, and the queue statement's variables, which may be either."""
        return list(self._commands | dict.fromkeys(self._variables))

    def written(self, *spellings: str) -> str | None:
        return next((self.definitions[key].name for key in spellings if key in self.definitions), None)

    def place(self, *spellings: str) -> tuple[str, int]:
        """The line that defines a command, or else the queue statement."""
        for key in spellings:
            if key in self.definitions and key not in self._variables:
                return self.definitions[key].file, self.definitions[key].line
        return self._statement

    def compile(self, *spellings: str) -> str | Callable[[], str] | None:
        """A command's text if it is the same for all the jobs of this statement, or else a function that gives it."""
        self.asked.update(spellings)
        key = next((key for key in spellings if self._place_of(key) is not None or self._raw(key) is not None), None)
        if key is None:
            return None
        raw = f"$({key})" if self._place_of(key) is not None else self._raw(key) or ""
        if "$" not in raw:
            return raw or None

        def expand() -> str:
            try:
                return self._for_jobs.expand(raw)
            except MacroError as error:
                raise error.at(*self.place(key)) from None

        text = expand()
        form = self._format_of(raw)
        if form is None:
            return expand if self._varies(raw) else text or None
        if "\0" not in form:
            return text or None
        fill = re.sub("\0([0-9]+)\0", r"{\1}", form.replace("{", "{{").replace("}", "}}")).format
        live = self.live
        return lambda: expand() if self.has_dollar else fill(*live)

    def _place_of(self, key: str) -> int | None:
        if key in self._variables:
            return self._variables[key]
        return None if key in self.definitions else _COUNTERS.get(key)

    def _raw(self, key: str) -> str | None:
        self.asked.add(key)
        if (place := self._place_of(key)) is not None:
            return str(self.live[place])
        if key in self.definitions:
            return self.definitions[key].value
        return self._config.string(key) if key in _FROM_CONFIG else self._built_in.get(key)

    def _format_of(self, raw: str) -> str | None:
        """`raw` expanded, with a mark for each live value; None if it does more with one than paste it in."""
        texts = [raw]

        def marked(key: str) -> str | None:
            if (place := self._place_of(key)) is not None:
                return f"\0{place}\0"
            value = self._raw(key)
            if value is None:
                self.undefined.add(key)
            texts.append(value or "")
            return value if _only_pastes(value or "") else None

        if not _only_pastes(raw):
            return None
        form = Expander(marked).expand(raw)
        return form if all(map(_only_pastes, texts)) and len(form) < MAX_VALUE_LENGTH // 1024 else None

    def _varies(self, raw: str) -> bool:
        reasons = []

        def watched(key: str) -> str | None:
            value = self._raw(key)
            reasons.append(self._place_of(key) is not None or "$F" in (value or ""))
            return value

        # $F can read the initial folder, which may be another for each job.
        expander = Expander(watched, self._for_jobs.environ, self._for_jobs.cwd)
        expander.expand(raw)
        return any(reasons) or expander.draws > 0 or "$F" in raw


def _only_pastes(raw: str) -> bool:
    """Whether every `$` in `raw` starts a plain `$(name)`."""
    if "$" not in raw:
        return True
    parts = template_of(raw).parts
    return all(
        "$" not in part if isinstance(part, str) else not part.function and part.default is None for part in parts
    )
