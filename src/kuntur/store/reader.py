"""Questions that only the store can answer, as the manager keeps no history in memory."""

from typing import Any, NamedTuple

import msgspec

from kuntur.queue.changes import ClusterRow
from kuntur.queue.selection import Selector
from kuntur.store.database import Database
from kuntur.store.hints import Hints

ALL_SERIALS = 0, 2**63 - 1

_MOST_NAMED = 400
"""Past this many ids or owners, a scan is simpler than a statement that lists them."""


class HistoryPage(NamedTuple):
    rows: list[tuple[int, int, int, str]]
    """serial, cluster, proc, ad"""
    clusters: dict[int, ClusterRow]


class Reader:
    def __init__(self, database: Database) -> None:
        self._database = database

    def clusters(self, ids: list[int]) -> dict[int, ClusterRow]:
        if not ids:
            return {}
        rows = self._database.rows(
            "SELECT cluster_id, owner, access_point, reserved_at, size, differs_in, ad FROM clusters"
            f" WHERE pool_id = 0 AND cluster_id IN ({','.join('?' * len(ids))})",
            ids,
        )
        return {row[0]: ClusterRow._make([*row[:-1], row[-1].encode()]) for row in rows}

    def record(self, kind: str, name: str) -> Any:
        """None if there is none."""
        rows = list(self._database.rows("SELECT body FROM records WHERE kind = ? AND name = ?", [kind, name]))
        return msgspec.json.decode(rows[0][0]) if rows else None

    def absent_machines(self) -> dict[str, int]:
        """When each worker that is no longer connected was last seen."""
        return dict(self._database.rows("SELECT name, changed_at FROM seen_machines WHERE is_connected = 0"))

    def span(self, hints: Hints) -> tuple[int, int]:
        """The first and the last serial that a job with these dates may have."""
        first, last = ALL_SERIALS
        for name, dates in hints.dates.items():
            query = f"SELECT min(serial + 0), max(serial + 0) FROM departed WHERE OWN_NUMBER({name}) BETWEEN ? AND ?"
            ((least, most),) = self._database.rows(self._database.in_dialect(query), dates)
            first, last = (1, 0) if least is None else (max(first, least), min(last, most))
        return first, last

    def history(
        self, selector: Selector, hints: Hints, span: tuple[int, int], forwards: bool, count: int
    ) -> HistoryPage:
        """`count` jobs from one end of a span of serials. Indexes narrow them down; the caller still selects."""
        terms, values = self._narrowing(selector)
        is_narrowed = bool(terms)
        terms += [f"{column} = ?" for column in hints.ids]
        values += hints.ids.values()
        if hints.owner is not None:
            owners = [owner for owner in self._owners("") if hints.admits_owner(owner)]
            terms.append(f"({' OR '.join(['owner = ?'] * len(owners)) or 'FALSE'})")
            values += owners
        # A job's own index is the best, but planners prefer one that gives the order. The sum hides the order.
        is_by_job = selector.procs and not selector.owners and all(-1 not in procs for procs in selector.procs.values())
        serial = "serial + 0" if len(hints.ids) == 2 or (is_by_job and is_narrowed) else "serial"
        terms.append(f"{serial} BETWEEN ? AND ?")
        values += span
        rows = list(
            self._database.rows(
                f"SELECT serial, cluster_id, proc_id, ad FROM departed WHERE {' AND '.join(terms)}"
                f" ORDER BY {serial} {'ASC' if forwards else 'DESC'} LIMIT ?",
                [*values, count],
            )
        )
        return HistoryPage(rows, self.clusters(list({row[1] for row in rows})))

    def usage(self, columns: list[str], first_day: str, last_day: str) -> list[Any]:
        keys = ", ".join(columns)
        rows = self._database.rows(
            f"SELECT sum(runs), sum(core_hours), sum(cpu_hours), sum(gpu_hours), sum(lost_core_hours), {keys}"
            f" FROM usage WHERE day BETWEEN ? AND ? GROUP BY {keys} ORDER BY {keys}",
            [first_day, last_day],
        )
        return [(list(row[5:]), int(row[0]), *row[1:5]) for row in rows]

    def _narrowing(self, selector: Selector) -> tuple[list[str], list[Any]]:
        if selector.only_owner and not selector.procs:
            return ["owner = ?"], [selector.only_owner]
        if not 0 < sum(map(len, selector.procs.values())) + len(selector.owners) <= _MOST_NAMED:
            return [], []
        choices: list[str] = []
        values: list[Any] = []
        for cluster, procs in selector.procs.items():
            if -1 in procs:
                choices.append("cluster_id = ?")
                values.append(cluster)
            else:
                choices += ["(cluster_id = ? AND proc_id = ?)"] * len(procs)
                values += [value for proc in procs for value in (cluster, proc)]
        owners = [owner for name in selector.owners for owner in ([name] if "@" in name else self._owners(f"{name}@"))]
        choices += ["owner = ?"] * len(owners)
        return [f"({' OR '.join(choices) or 'FALSE'})"], values + owners

    def _owners(self, prefix: str) -> list[str]:
        """Each name@domain in the history that begins so, found by hopping through the index."""
        owners = [prefix]
        hop = "SELECT owner FROM departed WHERE owner > ? ORDER BY owner LIMIT 1"
        while (found := list(self._database.rows(hop, [owners[-1]]))) and found[0][0].startswith(owners[0]):
            owners.append(found[0][0])
        return owners[1:]
