"""Show the pool's slots, access points and submitters."""

from __future__ import annotations

import itertools
import re
import sys
from collections.abc import Iterator

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.output.flags import (
    OUTPUT_OPTIONS,
    chosen_attributes,
    custom_layout,
    forced_width,
    screen_width,
    whole_ad_form,
)
from kuntur.cli.output.record import Record, as_number, plain, projection
from kuntur.cli.output.slot_folding import FOLDED_ATTRIBUTES, firsts, folded, slot_type
from kuntur.cli.output.slot_layouts import compact_table, narrow, status_table
from kuntur.cli.output.slot_totals import TOTALLED_ATTRIBUTES, totals_text
from kuntur.cli.selecting import CONSTRAINT, POOL, VERSION, all_of, checked, constraints, limit_of, open_session
from kuntur.cli.terminal import harmless
from kuntur.config import load_config
from kuntur.protocol.status import AdKind, QueryStatus
from kuntur.version import print_version

COMMAND = Command(
    "condor_status",
    "Show the pool's slots, or its access points or submitters.",
    "[OPTIONS] [SLOT | MACHINE]...",
    [
        Option("av|ail", "Only slots that could take a job"),
        Option("cl|aimed r|un", "Only claimed slots, with their users; names then mean users"),
        Option("gpu|s", "Only slots with GPUs, and which they have"),
        Option("com|pact", "A line for each machine"),
        Option("nocom|pact sl|ots", "A line for each slot, as by default"),
        Option("stat|e", "How long each slot has been as it is"),
        Option("se|rver", "Each slot's memory and disk"),
        Option("sc|hedd", "The access points"),
        Option("subm|itters", "The users and groups that have jobs"),
        Option("col|lector n|egotiator", "The manager"),
        Option("an|y", "Ads of every kind"),
        Option("t|otals", "Only the totals"),
        CONSTRAINT,
        Option("so|rt", "Sort by this, and leave out ads that lack it; 'no' keeps their order", "EXPR"),
        Option("li|mit", "At most this many ads", "N"),
        *OUTPUT_OPTIONS,
        POOL,
        Option("ad|s", "Read ads from a file, with no pool", "FILE", modifiers=True),
        VERSION,
    ],
    "condor_status -compact -constraint 'Memory > 4096'",
    refused="star|td m|aster ab|sent of|fline j|ava vm cod da|ta def|rag g|rid ge|neric lic|ense sto|rage ck|ptsrvr "
    "brok|en lvm subs|ystem mult|iple merge targ|et dir|ect stati|stics snap|shot annex|-slots annex-name "
    "group|-by dia|gnose",
    ineffective="de|bug e|xpert nat|ural",
)
_KINDS: dict[str, list[AdKind]] = {
    "schedd": ["access_point"],
    "submitters": ["submitter"],
    "collector": ["manager"],
    "any": ["manager", "access_point", "submitter", "slot"],
}
_IS_AVAILABLE = 'State == "Unclaimed" && Cpus > 0 && Memory > 0'
_HAS_GPUS = "(PartitionableSlot && AssignedGPUs =!= undefined) ?: GPUs"
_NO_SORTING = ("no", "none", "false", "0")
_ROOMY_SCREEN = 100


def _subject(arguments: Arguments) -> str:
    subjects = sorted({given.name for given in arguments.every("avail", "claimed", "gpus", *_KINDS)})
    if len(subjects) > 1:
        raise UsageError(f"-{subjects[0]} and -{subjects[1]} ask for different things. Give one of them.")
    return subjects[0] if subjects else "slots"


def _view(arguments: Arguments, subject: str) -> str:
    if subject in _KINDS:
        return subject
    return arguments.last("state", "server") or ("slots" if subject == "avail" else subject)


def _is_compact(arguments: Arguments, subject: str) -> bool:
    is_compact = arguments.last("compact", "nocompact") == "compact"
    if is_compact and (subject in _KINDS or subject == "gpus"):
        raise UsageError(f"-compact cannot be combined with -{subject}.")
    return is_compact


def _sort_sources(arguments: Arguments) -> list[str]:
    return [checked(source) for source in arguments.values("sort") if source.lower() not in _NO_SORTING]


def _name_clause(name: str, subject: str) -> str:
    """A host may be named without its domain."""
    from kuntur.classad import quote

    if subject == "claimed":
        return f"RemoteUser == {quote(name)}"
    whole, short = quote(name), quote(name + ".")
    return " || ".join(f"{a} == {whole} || substr({a}, 0, size({short})) == {short}" for a in ("Name", "Machine"))


def _clauses(arguments: Arguments, subject: str) -> Iterator[str]:
    yield from constraints(arguments)
    yield from (f"({source}) =!= undefined" for source in _sort_sources(arguments))
    yield " || ".join(_name_clause(name, subject) for name in arguments.words)
    is_compact = _is_compact(arguments, subject)
    if is_compact:
        yield "DynamicSlot =!= true"
    if subject == "avail":
        yield _IS_AVAILABLE
    if subject == "claimed":
        yield 'State == "Claimed"' + " || NumDynamicSlots > 0" * is_compact


def _fetch(arguments: Arguments, subject: str, constraint: str, attributes: list[str] | None) -> Iterator[Record]:
    if path := arguments.value("ads"):
        from kuntur.cli.output.ad_files import matching, read_ads

        yield from matching(read_ads(path), constraint)
        return
    session = open_session(load_config(), arguments)
    for kind in _KINDS.get(subject, ["slot"]):
        yield from map(Record, session.ads(QueryStatus(kind, constraint, attributes, limit_of(arguments, "limit"))))


def _natural(value: object) -> tuple[float, str]:
    """Numbers by value, and then text, in which slot2 comes before slot10."""
    number = as_number(value)
    if number is not None:
        return number, ""
    return float("inf"), re.sub("[0-9]+", lambda digits: digits[0].zfill(20), plain(value))


def _ads(arguments: Arguments, subject: str, sources: list[str] | None, where: str = "") -> list[Record]:
    keys = _sort_sources(arguments) if "sort" in arguments else ["Machine", "Name"]
    attributes = (
        None if sources is None else projection([*sources, *keys, *FOLDED_ATTRIBUTES * ("compact" in arguments)])
    )
    found = _fetch(arguments, subject, all_of([*_clauses(arguments, subject), where]), attributes)
    ads = sorted(
        itertools.islice(found, limit_of(arguments, "limit")), key=lambda ad: [_natural(ad.value(key)) for key in keys]
    )
    if _is_compact(arguments, subject):
        ads.sort(key=lambda ad: (_natural(f"{ad.string('Machine')}:"), slot_type(ad)))
    return ads


def _write_standard(arguments: Arguments, subject: str) -> None:
    view, is_compact, screen = _view(arguments, subject), _is_compact(arguments, subject), screen_width(arguments)
    is_wide = "wide" in arguments and (forced_width(arguments) or sys.maxsize) > _ROOMY_SCREEN
    table = compact_table(view) if is_compact else status_table(view, is_roomy=is_wide or (screen or 0) > _ROOMY_SCREEN)
    is_listed = "totals" not in arguments
    sources = [*table.sources(), *TOTALLED_ATTRIBUTES, "Machine", "ClosedReason"]
    ads = _ads(arguments, subject, sources, _HAS_GPUS * (view == "gpus" and is_listed))
    if ads and is_listed:
        table.line_width = screen and screen - 1
        rows = [table.row(ad) for ad in (folded(ads) if is_compact else ads)]
        if not is_wide and not (is_compact and view == "slots"):
            narrow(table, view)
        print(table.heading())
        table.write_rows(rows)
    sys.stdout.write(totals_text(view, ads, is_compact=is_compact and is_listed, is_wide=is_wide))
    if view == "gpus" and any(ad.members("AvailableGPUs") for ad in ads):
        print()
    _warn_of_closed(ads)


def _warn_of_closed(ads: list[Record]) -> None:
    """A closed slot looks unclaimed in the table."""
    if closed := list(dict.fromkeys(ad.string("Machine") for ad in ads if ad.string("ClosedReason"))):
        others = f", as are {len(closed) - 1} more" * (len(closed) > 1)
        sys.stdout.flush()
        print(harmless(f"WARNING: {closed[0]} is closed to jobs{others}. Try 'kuntur why MACHINE'."), file=sys.stderr)


def show(arguments: Arguments) -> int:
    if "version" in arguments:
        return print_version()
    subject = _subject(arguments)
    shown = firsts if _is_compact(arguments, subject) else list
    if form := whole_ad_form(arguments):
        from kuntur.cli.output.whole_ads import write_whole

        attributes = chosen_attributes(arguments)
        write_whole(shown(_ads(arguments, subject, attributes)), form, attributes, is_airy=True)
    elif layout := custom_layout(arguments, {}, widths_cut=False):
        if layout.order:
            print("WARNING: GROUP BY has no effect in condor_status. Use -sort.", file=sys.stderr)
        sources = layout.table.sources() + TOTALLED_ATTRIBUTES * layout.has_summary
        ads = _ads(arguments, subject, sources, layout.where)
        layout.table.write(shown(ads), has_heading=layout.has_heading)
        if layout.has_summary:
            sys.stdout.write(totals_text(_view(arguments, subject), ads, is_compact=False, is_wide="wide" in arguments))
    else:
        _write_standard(arguments, subject)
    return 0


def main() -> int:
    return COMMAND.run(show)
