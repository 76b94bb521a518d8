"""From Python's values to a submit description, and from that to queued jobs."""

import os
import pwd
import re
import time
import warnings
from collections.abc import Iterable, Mapping, Sequence

from kuntur._api.ads import JobId
from kuntur.client.session import Session
from kuntur.config import Config
from kuntur.config.text import read_text
from kuntur.submit.argv import join_new
from kuntur.submit.context import Context
from kuntur.submit.description import Description

Word = str | int | float | os.PathLike[str]
Commands = Mapping[str, Word | Sequence[Word] | Mapping[str, Word]]
Source = str | os.PathLike[str] | Commands

_FROM_PYTHON = 2
"""HTCondor's JobSubmitMethod for it."""
_FILE = "the submit description"
_CELL_BORDER = "\x1f"


class SubmitWarning(UserWarning):
    """Advice on a submission that was queued all the same."""


def describe(source: Source, count: int | None, items: Iterable[Mapping[str, Word]] | None) -> Description | None:
    """None if there are no jobs, for which the submit language has no way to ask."""
    if count is not None and count < 0:
        raise ValueError(f"count must be 0 or more, not {count}.")
    rows = None if items is None else list(items)
    if not all(isinstance(row, Mapping) for row in rows or ()):
        raise TypeError("Each item is a mapping of macros to values, such as {'sample': 'a'}.")
    if count == 0 or rows == []:
        return None
    is_plain = count is None and rows is None
    if isinstance(source, Mapping):
        text, file = "\n".join(_line(name, value) for name, value in source.items()), _FILE
    elif isinstance(source, str):
        if "=" not in source:
            raise ValueError(f"{source[:80]!r} is not the text of a submit file. To name a file, give a pathlib.Path.")
        text, file = source, _FILE
    elif is_plain:
        return Description.from_file(os.fspath(source))
    else:
        text, file = read_text(os.fspath(source)), os.fspath(source)
    if isinstance(source, Mapping) or not is_plain:
        if re.search(r"(?im)^\s*queue(\s+[^=\s]|\s*$)", text):
            raise ValueError("The description has a queue statement, so it takes neither count nor items.")
        text += f"\n\nqueue {count or 1}{_table(rows) if rows else ''}\n"
    return Description.from_text(text, file)


def queue(session: Session, config: Config, description: Description, access_point: str, folder: str) -> list[JobId]:
    owner = pwd.getpwuid(os.geteuid()).pw_name
    context = Context(
        config, owner, folder, os.environ, time.time(), lambda: session.new_cluster(access_point), method=_FROM_PYTHON
    )
    counts, advice = session.submit((plan.cluster, plan.ad, plan.procs) for plan in description.clusters(context))
    for each in (*description.findings, *advice):
        warnings.warn(str(each), SubmitWarning, stacklevel=3)
    return [JobId(cluster, proc) for cluster, count in counts.items() for proc in range(count)]


def _line(name: str, value: Word | Sequence[Word] | Mapping[str, Word]) -> str:
    if not re.fullmatch(r"\+?[\w.]+", name, re.ASCII):
        raise ValueError(f"{name!r} cannot name a submit command.")
    if not isinstance(value, (int, float, os.PathLike, Sequence, Mapping)):
        raise TypeError(f"The value of {name} is {value!r:.80}. Give a text, number, path, list or mapping.")
    if isinstance(value, Mapping):
        text = _quoted(f"{key}={_literal(each)}" for key, each in value.items())
    elif isinstance(value, str) or not isinstance(value, Sequence):
        text = _word(value)
    elif name.lower() in ("arguments", "args"):
        text = _quoted(map(_literal, value))
    elif any("," in _word(each) for each in value):
        raise ValueError(f"Commas part the entries of {name}, so none can hold one.")
    else:
        text = ", ".join(map(_literal, value))
    if text.rstrip().endswith("\\"):
        raise ValueError(f"The value of {name} ends in a backslash, which would join it to the next command.")
    return f"{name} = {text}"


def _word(value: Word) -> str:
    text = str(value) if isinstance(value, (int, float)) else os.fspath(value)
    if re.search(f"[\r\n{_CELL_BORDER}]", text):
        raise ValueError(f"{text[:80]!r} has a line break or a unit separator, which a submit description cannot hold.")
    return text


def _literal(value: Word) -> str:
    return _word(value).replace("$", "$(DOLLAR)")


def _quoted(words: Iterable[str]) -> str:
    return '"' + join_new(words).replace('"', '""') + '"'


def _table(rows: list[Mapping[str, Word]]) -> str:
    names = list(rows[0])
    if not all(name.isascii() and name.isidentifier() for name in names) or any(set(row) != {*names} for row in rows):
        raise ValueError("All items need the same keys, each a name of letters, digits and underscores.")
    # A cell at either end keeps a row from being taken for a blank, a comment, the list's end or half of a line.
    lines = (_CELL_BORDER.join(["_", *(_literal(row[name]) for name in names), "_"]) for row in rows)
    return " ".join(["", "_First", *names, "_Last", "from (\n"]) + "\n".join(lines) + "\n)"
