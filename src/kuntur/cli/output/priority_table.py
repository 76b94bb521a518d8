"""condor_userprio's table."""

import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kuntur.classad import ClassAd
from kuntur.cli.output.pattern import days_and_minutes
from kuntur.cli.terminal import harmless

NO_GROUP = "<none>"
PRIORITIES = {"priority", "real", "factor"}
USAGE = {"in_use", "total"}
QUOTAS = {"quota", "config", "subtree", "surplus", "requested"}
MOST = {"config", "surplus", "priority", "factor", "since", "requested", "floor", "ceiling"} | USAGE

_SURPLUS = {"regroup": "Regroup", "byquota": "ByQuota", "no": "no"}
_LAST = 3.4e38

_Cell = float | str | None


class _Column(NamedTuple):
    key: str
    width: int
    top: str
    bottom: str
    cell: Callable[[ClassAd], _Cell]
    decimals: int = 2


def _number(name: str, least: float = 0) -> Callable[[ClassAd], _Cell]:
    return lambda ad: ad.number(name) if name in ad and ad.number(name) >= least else None


def _date(at: float, year: bool = True) -> str:
    moment = time.localtime(at)
    day = (
        f"{moment.tm_mon:2}/{moment.tm_mday:02}/{moment.tm_year}" if year else f"{moment.tm_mon:2}/{moment.tm_mday:<2}"
    )
    return f"{day} {moment.tm_hour:02}:{moment.tm_min:02}" if at > 0 else ""


def _elapsed(seconds: int) -> str:
    return days_and_minutes(seconds) if seconds > 0 else "<now>"


def _surplus(ad: ClassAd) -> _Cell:
    if not _is_group(ad):
        return None
    return ("yes" if ad.string("Name") == NO_GROUP else _SURPLUS.get(ad.string("SurplusPolicy"), "no")).ljust(7)


def _sort_key(ad: ClassAd) -> _Cell:
    return "<last>" if ad.number("GroupSortKey") >= _LAST else _number("GroupSortKey")(ad)


def _is_group(ad: ClassAd) -> bool:
    return ad.boolean("IsAccountingGroup")


def _last_used(ad: ClassAd) -> int:
    return ad.integer("LastUsageTime") or -1


_COLUMNS = (
    _Column("id", 5, "Group", "Id", _number("GroupId", 1), 0),
    _Column("order", 9, "Group", "Order", _number("GroupOrder")),
    _Column("sort_key", 9, "Group", "Sort Key", _sort_key),
    _Column("quota", 9, "Effective", "Quota", _number("EffectiveQuota")),
    _Column("config", 9, "Config", "Quota", _number("ConfigQuota")),
    _Column("surplus", 7, "Use", "Surplus", _surplus),
    _Column("subtree", 9, "Subtree", "Quota", _number("SubtreeQuota")),
    _Column("priority", 12, "Effective", "Priority", lambda ad: None if _is_group(ad) else ad.number("Priority")),
    _Column("real", 8, "Real", "Priority", lambda ad: ad.number("Priority") / (ad.number("PriorityFactor") or 1)),
    _Column("factor", 9, "Priority", "Factor", _number("PriorityFactor")),
    _Column("in_use", 6, "Wghted", "In Use", _number("WeightedResourcesUsed"), 0),
    _Column("total", 12, "Total Usage", "(wghted-hrs)", lambda ad: ad.number("WeightedAccumulatedUsage") / 3600),
    _Column("begin", 16, "Usage", "Start Time", lambda ad: _date(ad.integer("BeginUsageTime"))),
    _Column("last", 16, "Last", "Usage Time", lambda ad: _date(_last_used(ad))),
    _Column("since", 10, "Time Since", "Last Usage", lambda ad: _elapsed(ad.integer("LastUpdate") - _last_used(ad))),
    _Column("requested", 10, "Weighted", "Requested", _number("Requested"), 0),
    _Column("floor", 9, "Submitter", "Floor", _number("Floor", 1)),
    _Column("ceiling", 9, "Submitter", "Ceiling", _number("Ceiling")),
)


def _text(cell: _Cell, column: _Column) -> str:
    if isinstance(cell, float | int):
        plain = f"{cell:.{column.decimals}f}"
        cell = plain if len(plain) <= column.width else f"{cell:.{max(0, column.width - 6)}g}"
    return (cell or "").rjust(column.width)[: column.width]


def _centred(text: str, width: int) -> str:
    return (" " * ((width - len(text)) // 2) + text).ljust(width)


class PriorityTable:
    """`layout` is hierarchical, flat, grouporder, or empty to suit the columns."""

    def __init__(self, ads: list[ClassAd], keys: set[str], layout: str, active_since: int) -> None:
        self._updated_at = ads[0].integer("LastUpdate")
        self._active_since = active_since
        self._count = len(ads)
        self._ads = [ad for ad in ads if _last_used(ad) >= active_since]
        has_groups = any(ad.string("AccountingGroup", NO_GROUP) != NO_GROUP for ad in self._ads)
        is_only_priorities = keys <= PRIORITIES
        self._is_tree = has_groups and (layout == "hierarchical" or not (layout or is_only_priorities))
        self._shows_groups = has_groups and (self._is_tree or not is_only_priorities)
        self._groups_go_first = layout == "grouporder"
        self._keys = keys if self._shows_groups or keys <= QUOTAS else keys - QUOTAS
        self._shows_users = not (self._keys and self._keys <= QUOTAS)
        self._columns = [column for column in _COLUMNS if column.key in self._keys]
        self._policy = next((_SURPLUS[p] for p in _SURPLUS for ad in ads if ad.string("SurplusPolicy") == p), "")
        if has_groups:
            self._number_groups(ads)

    def _number_groups(self, ads: list[ClassAd]) -> None:
        groups = sorted(filter(_is_group, ads), key=lambda ad: (ad.string("Name") == NO_GROUP, ad.string("Name")))
        facts = {}
        for id, ad in enumerate(groups, 1):
            if "priority" in self._keys:
                order = ad.number("GroupSortKey")
            else:
                order = ad.number("WeightedAccumulatedUsage") / 3600 if self._keys & USAGE else id
            facts[ad.string("Name")] = {"GroupId": 0 if ad.string("Name") == NO_GROUP else id, "GroupOrder": order}
        for ad in ads:
            ad.update(facts.get(ad.string("AccountingGroup"), {}))

    def _order(self, ad: ClassAd) -> tuple[object, ...]:
        name = "Priority" if "priority" in self._keys else "WeightedAccumulatedUsage" if self._keys & USAGE else ""
        own = (ad.number(name) if name else 0, ad.string("Name"))
        if self._is_tree:
            by_order = ad.number("GroupOrder") if self._keys & (USAGE | {"priority"}) else 0
            return by_order, ad.integer("GroupId"), not _is_group(ad), own
        return (not _is_group(ad), () if _is_group(ad) else own) if self._groups_go_first else own

    def _name(self, ad: ClassAd) -> str:
        name, group = harmless(ad.string("Name")), ad.string("AccountingGroup")
        if not self._is_tree or _is_group(ad):
            return name
        return "  " + (name[len(group) + 1 :] if name.lower().startswith(f"{group.lower()}.") else name)

    def lines(self) -> Iterator[str]:
        users = [ad for ad in self._ads if not _is_group(ad)]
        shown = [ad for ad in self._ads if (self._shows_groups if _is_group(ad) else self._shows_users)]
        width = max(len(f"Number of users: {self._count}"), *(len(self._name(ad)) for ad in self._ads), 0)
        width += 2 * self._is_tree

        def row(name: str, cells: Iterator[str]) -> str:
            return " ".join([name.ljust(width), *cells]) + "\n"

        titles = ("  User Name", "Name") if self._is_tree else ("User Name", "Group Name")
        title = titles[not self._shows_users]
        rule = row("-" * width, ("-" * column.width for column in self._columns))
        yield f"Last Priority Update: {_date(self._updated_at, year=False)}\n"
        yield row("Group" * self._is_tree, (_centred(column.top, column.width) for column in self._columns))
        yield row(title, (_centred(column.bottom, column.width) for column in self._columns))
        yield rule
        for ad in sorted(shown, key=self._order):
            yield row(self._name(ad), (_text(column.cell(ad), column) for column in self._columns))
        yield rule
        totals = self._totals(users)
        yield row(f"Number of users: {len(users)}", (_text(totals.get(each.key), each) for each in self._columns))

    def _totals(self, users: list[ClassAd]) -> dict[str, _Cell]:
        return {
            "surplus": self._policy.replace("no", "").ljust(7),
            "in_use": sum(ad.number("WeightedResourcesUsed") for ad in users),
            "total": sum(ad.number("WeightedAccumulatedUsage") for ad in users) / 3600,
            "last": _date(self._active_since),
            "since": _elapsed(self._updated_at - self._active_since) if self._active_since > 0 else "",
        }


def resource_lines(slots: list[tuple[str, float]], now: float) -> Iterator[str]:
    rows = [("Resource Name", "Start Time", "Match Time"), ("-" * 13, "-" * 10, "-" * 10)]
    for name, since in slots:
        held = max(1, int(now - since))
        rows.append((harmless(name), _date(since, year=False), f"{_elapsed(held)}:{held % 60:02}"))
    rows.append(("-" * 13, " " + "-" * 12, " " + "-" * 12))
    yield from (f"{name:<30} {start:>12} {length:>12}\n" for name, start, length in rows)
    yield f"Number of Resources Used: {len(slots)}\n"
