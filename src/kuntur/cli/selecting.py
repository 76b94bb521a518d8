"""From a command line to a pool, and to jobs in it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import kuntur.cli.lean_msgspec  # noqa: F401
from kuntur.cli.options import Arguments, Option, UsageError
from kuntur.client.connection import connect
from kuntur.client.session import Session
from kuntur.protocol.jobs import WHOLE_CLUSTER, Selection

if TYPE_CHECKING:
    from kuntur.config import Config

POOL = Option("p|ool", "Ask the pool whose manager is at this address", "HOST[:PORT]")
NAME = Option("n|ame", "Use the queue of this access point", "NAME")
CONSTRAINT = Option("c|onstraint", "Only those for which this expression is true", "EXPR")
VERSION = Option("v|ersion", "Show the version")
_MAX_ID_DIGITS = 18


def open_session(config: Config, arguments: Arguments) -> Session:
    return Session(connect(config, arguments.value("pool"), arguments.value("name")))


def checked(source: str) -> str:
    """`source`, once it is known to be an attribute or an expression."""
    if not source.isidentifier():
        from kuntur.classad import ParseError, parse

        try:
            parse(source)
        except ParseError as error:
            raise UsageError(f"{source[:200]!r} is not an expression: {error}") from None
    return source


def constraints(arguments: Arguments) -> list[str]:
    return [checked(source) for source in arguments.values("constraint")]


def limit_of(arguments: Arguments, name: str) -> int | None:
    """A number below 1 is no limit."""
    return max(arguments.integer(name) or 0, 0) or None


def all_of(clauses: Iterable[str]) -> str:
    kept = [clause for clause in clauses if clause]
    return kept[0] if len(kept) == 1 else " && ".join(f"({clause})" for clause in kept)


def job_id(word: str) -> tuple[int, int] | None:
    """12.3, or 12 for a whole cluster. None for any other word."""
    cluster, _, proc = word.partition(".")
    if not all(part.isdecimal() and len(part) <= _MAX_ID_DIGITS for part in (cluster, proc or "0")):
        return None
    return int(cluster), int(proc) if proc else WHOLE_CLUSTER


def selection_of(words: Sequence[str], arguments: Arguments, clauses: Iterable[str] = ()) -> Selection:
    """The jobs that `words` name by id or owner, within every -constraint and all `clauses`."""
    ids = [job_id(word) for word in words]
    return Selection(
        ids=list(dict.fromkeys(job for job in ids if job)),
        owners=[word for word, job in zip(words, ids, strict=True) if job is None],
        constraint=all_of([*constraints(arguments), *clauses]),
        access_point=arguments.value("name") or "",
    )


def naming_clauses(selection: Selection) -> list[str]:
    """An expression for each id and owner of a selection."""
    from kuntur.classad import quote

    ids = [
        f"ClusterId == {cluster}" + f" && ProcId == {proc}" * (proc != WHOLE_CLUSTER) for cluster, proc in selection.ids
    ]
    return ids + [f"{'User' if '@' in owner else 'Owner'} == {quote(owner)}" for owner in selection.owners]


def as_expression(selection: Selection) -> str:
    return all_of([" || ".join(naming_clauses(selection)), selection.constraint])
