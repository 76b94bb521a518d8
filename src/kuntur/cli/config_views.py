"""The forms in which condor_config_val prints a config."""

import re
import sys

from kuntur.cli.options import Arguments, UsageError
from kuntur.config.listing import Listing, Row
from kuntur.config.settings import DETECTED_SOURCE
from kuntur.errors import KunturError


def _assignment(name: str, value: str) -> str:
    if "\n" not in value:
        return f"{name} = {value}"
    lines = value.split("\n")
    tag = next(tag for tag in (f"end{number or ''}" for number in range(len(lines) + 1)) if f"@{tag}" not in lines)
    return "\n".join([f"{name} @={tag}", *(f"   {line}" for line in lines), f"@{tag}"])


def _remark(label: str, value: str, indent: str) -> str:
    if "\n" not in value:
        return f" # {label}: {value}"
    return "\n".join([f" # {label}: ", *(f" #{indent}{line}" for line in value.split("\n"))])


def _value(row: Row, arguments: Arguments) -> str:
    if "default" in arguments:
        return row.default
    if "raw" in arguments:
        return row.raw
    if row.error:
        raise KunturError(row.error)
    if "evaluate" in arguments:
        from kuntur.classad import ERROR, UNDEFINED, unparse
        from kuntur.config.values import evaluate_constant

        value = evaluate_constant(row.expanded)
        if value is not None and value is not ERROR and value is not UNDEFINED:
            return unparse(value)
    return row.expanded


def print_values(listing: Listing, arguments: Arguments) -> int:
    status = 0
    for name, row in zip(arguments.words, listing.rows, strict=True):
        value = _value(row, arguments) if row else ""
        if row is None or not (value or "raw" in arguments):
            print(f"Not defined: {name if 'mixedcase' in arguments else name.upper()}", file=sys.stderr)
            status = 1
        else:
            print(_assignment(row.name, value) if "verbose" in arguments else value)
        if "verbose" in arguments:
            print(f" # at: {row.place}\n{_remark('raw', f'{row.name} = {row.raw}', '   ')}\n" if row else "")
    return status


def _matching(listing: Listing, pattern: str) -> list[Row]:
    try:
        form = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise UsageError(f"{pattern!r} is not a regular expression: {error}.") from None
    return [row for row in listing.rows if row and form.search(row.name)]


def print_dump(listing: Listing, arguments: Arguments, heading: str) -> None:
    is_verbose = "verbose" in arguments
    is_raw = not arguments.every("expanded", "evaluate", "default")
    print(f"# Configuration from {heading}")
    for pattern in arguments.words or [""]:
        rows = _matching(listing, pattern)
        if pattern:
            print(f"\n# Parameters with names that match {pattern}:")
        for row in rows:
            print(_assignment(row.name, row.raw if is_raw else _value(row, arguments)))
            if is_verbose:
                label, other = ("expanded", row.expanded or row.error) if is_raw else ("raw", row.raw)
                print(f" # at: {row.place}\n{_remark(label, other, '     ')}")
                if row.default and row.default != row.raw:
                    print(f" # default: {row.default}")
    if not is_verbose:
        print("# Contributing configuration file(s):", *(f"#\t{source}" for source in listing.sources), sep="\n")


def summary(listing: Listing, is_verbose: bool = False, has_detected: bool = False) -> str:
    """What each source changes, as a config."""
    rows = [row for row in listing.rows if row]
    changed = [row for row in rows if row.order and row.source != DETECTED_SOURCE]
    changed = sorted((row for row in changed if not row.default or row.raw != row.default), key=lambda row: row.order)
    lines = []
    source = ""
    for row in [*(row for row in rows if has_detected and row.source == DETECTED_SOURCE), *changed]:
        if row.source != source:
            source = row.source
            lines.append(f"\n#\n# from {source}\n#")
        lines += [_assignment(row.name, row.raw), *[f" # at: {row.place}"] * is_verbose]
    return "".join(f"{line}\n" for line in lines)


def print_sources(sources: list[str]) -> None:
    if not sources:
        print("No config file was read.", file=sys.stderr)
    for heading, group in (("Configuration source", sources[:1]), ("Local sources", sources[1:])):
        if group:
            print(f"{heading}:", file=sys.stderr, flush=True)
            print(*(f"\t{source}" for source in group), sep="\n", flush=True)


def print_template(choice: str) -> None:
    from kuntur.config.templates import CATEGORIES, public_templates

    category, _, name = choice.partition(":")
    templates = public_templates(category.lower())
    chosen = [template for template in templates if template.name.lower() == name.lower()]
    if not templates:
        raise UsageError(f"{category!r} is not a category of template. They are {', '.join(CATEGORIES).upper()}.")
    if not name:
        print(f"use {category.upper()} accepts", *(f"  {template.name}" for template in templates), sep="\n")
    elif chosen:
        print(f"use {category.upper()}:{chosen[0].name} is", *(f"\t{line}" for line in chosen[0].lines), sep="\n")
    else:
        raise UsageError(f"There is no template {choice}. Run 'condor_config_val use {category}' for the list.")
