"""`condor_config_val`: prints the values of a config, and where each came from."""

import os
import re
import sys
from collections.abc import Iterable

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.config import Config, load_config, machine
from kuntur.config.listing import Row, all_names, row_for, rows_for, site_names
from kuntur.config.settings import DETECTED_SOURCE
from kuntur.errors import KunturError
from kuntur.version import CONDOR_PLATFORM, CONDOR_VERSION

COMMAND = Command(
    "condor_config_val",
    "Print config values, and say where they come from.",
    "[OPTIONS] [NAME... | use CATEGORY[:TEMPLATE]]",
    [
        Option("v|erbose", "Add the file and line, and the text before expansion"),
        Option("du|mp", "Print every name that matches one of the regular expressions given, or all"),
        Option("sum|mary", "Print what each file sets; :detected adds the facts of this machine", modifiers=True),
        Option("r|aw", "Do not expand macros"),
        Option("ex|panded", "Expand macros in a dump"),
        Option("ev|aluate", "Evaluate the value as an expression of constants"),
        Option("def|ault", "Print the value that a knob has when it is not set"),
        Option("c|onfig", "List the config files that were read"),
        Option("mac|ro", "Expand each word as if it were a value; :path tidies the result as a path", modifiers=True),
        Option("wr|iteconfig", "Write what the files set as one config; - is standard output", "FILE"),
        Option("sub|system", "Read the config as that daemon would", "NAME"),
        Option("loc|al-name", "Read the config as the daemon of that local name would", "NAME"),
        Option("root-c|onfig", "Read this file in place of the main config file", "FILE"),
        Option("mix|edcase", "Keep the letter case of names in messages"),
        Option("t|ilde", "Print the home folder of the account 'condor'"),
        Option("o|wner", "Print the account that the daemons use"),
        Option("vers|ion", "Print the version"),
    ],
    "condor_config_val -verbose START",
)


def _assignment(name: str, value: str) -> str:
    if "\n" not in value:
        return f"{name} = {value}"
    return "\n".join([f"{name} @=end", *(f"   {line}" for line in value.split("\n")), "@end"])


def _remark(label: str, value: str, indent: str) -> str:
    if "\n" not in value:
        return f" # {label}: {value}"
    return "\n".join([f" # {label}: ", *(f" #{indent}{line}" for line in value.split("\n"))])


def _value(row: Row, arguments: Arguments) -> str:
    if "default" in arguments:
        return row.default
    if "raw" in arguments:
        return row.raw
    if "evaluate" in arguments:
        from kuntur.classad import ERROR, UNDEFINED, unparse
        from kuntur.config.values import evaluate_constant

        value = evaluate_constant(row.expanded)
        if value is not None and value is not ERROR and value is not UNDEFINED:
            return unparse(value)
    return row.expanded


def _print_values(config: Config, arguments: Arguments) -> int:
    status = 0
    is_raw = "raw" in arguments
    for name in arguments.words:
        row = row_for(config, name, expands=not is_raw)
        value = _value(row, arguments) if row else ""
        if row is None or not (value or is_raw):
            print(f"Not defined: {name if 'mixedcase' in arguments else name.upper()}", file=sys.stderr)
            status = 1
        else:
            print(_assignment(row.name, value) if "verbose" in arguments else value)
        if "verbose" in arguments:
            print(f" # at: {row.place}\n{_remark('raw', f'{row.name} = {row.raw}', '   ')}\n" if row else "")
    return status


def _matching(names: list[str], pattern: str) -> list[str]:
    try:
        return list(filter(re.compile(pattern, re.IGNORECASE).search, names))
    except re.error as error:
        raise UsageError(f"{pattern!r} is not a regular expression: {error}.") from None


def _print_dump(config: Config, arguments: Arguments) -> None:
    is_verbose = "verbose" in arguments
    expands = "expanded" in arguments or "evaluate" in arguments
    print(f"# Configuration from machine: {config.get('FULL_HOSTNAME')}")
    for pattern in arguments.words or [""]:
        if pattern:
            print(f"\n# Parameters with names that match {pattern}:")
        for row in rows_for(config, _matching(all_names(config), pattern), expands or is_verbose):
            print(_assignment(row.name, _value(row, arguments) if expands or "default" in arguments else row.raw))
            if is_verbose:
                print(f" # at: {row.place}")
                print(_remark("raw", row.raw, "     ") if expands else _remark("expanded", row.expanded, "     "))
                if row.default and row.default != row.raw:
                    print(f" # default: {row.default}")
    if not is_verbose:
        print("# Contributing configuration file(s):", *(f"#\t{source}" for source in config.sources), sep="\n")


def _by_source(rows: Iterable[Row], is_verbose: bool) -> str:
    lines = []
    source = ""
    for row in rows:
        if row.source != source:
            source = row.source
            lines.append(f"\n#\n# from {source}\n#")
        lines += [_assignment(row.name, row.raw), *[f" # at: {row.place}"] * is_verbose]
    return "".join(f"{line}\n" for line in lines)


def _changed_rows(config: Config) -> list[Row]:
    rows = rows_for(config, site_names(config), expands=False)
    return [row for row in rows if row.source != DETECTED_SOURCE and not (row.default and row.raw == row.default)]


def _print_summary(config: Config, arguments: Arguments) -> None:
    rows = _changed_rows(config)
    if any(given.modifiers for given in arguments.every("summary")):
        rows = [row for row in rows_for(config, all_names(config), False) if row.source == DETECTED_SOURCE] + rows
    print(f"# condor_config_val {CONDOR_VERSION}")
    print(_by_source(rows, "verbose" in arguments), end="")


def _write_config(config: Config, file: str) -> None:
    text = _by_source(_changed_rows(config), is_verbose=False)
    if file == "-":
        print(text, end="")
    else:
        with open(file, "w", encoding="utf-8") as out:
            out.write(text)


def _print_sources(config: Config) -> None:
    if not config.sources:
        print("There is no config file: this is a personal pool, with every default.", file=sys.stderr)
    for heading, sources in (("Configuration source", config.sources[:1]), ("Local sources", config.sources[1:])):
        if sources:
            print(f"{heading}:", file=sys.stderr, flush=True)
            print(*(f"\t{source}" for source in sources), sep="\n", flush=True)


def _print_template(choice: str) -> None:
    from kuntur.config.templates import CATEGORIES, public_templates

    category, _, name = (word.strip() for word in choice.partition(":"))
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


def _print_account(arguments: Arguments) -> None:
    home = machine.home_of("condor")
    if "owner" in arguments:
        print("condor" if home and os.getuid() == 0 else machine.user_name())
    elif home:
        print(home)
    else:
        raise KunturError("This machine has no account named condor.")


def _load(arguments: Arguments) -> Config:
    root = arguments.value("root-config")
    environ = {**os.environ, "CONDOR_CONFIG": root} if root else None
    config = load_config(arguments.value("subsystem") or "TOOL", environ, arguments.value("local-name") or "")
    for warning in config.warnings:
        print(f"WARNING: {warning}", file=sys.stderr)
    return config


def _show(config: Config, arguments: Arguments) -> int:
    if file := arguments.value("writeconfig"):
        _write_config(config, file)
    elif "summary" in arguments:
        _print_summary(config, arguments)
    elif "dump" in arguments:
        _print_dump(config, arguments)
    elif "macro" in arguments:
        is_path = any(given.modifiers for given in arguments.every("macro"))
        for word in arguments.words:
            print(os.path.normpath(config.expand(word)) if is_path else config.expand(word))
    elif arguments.words:
        return _print_values(config, arguments)
    elif "config" not in arguments:
        raise UsageError("Name a knob, or give -dump or -summary. Run 'condor_config_val -help' for the rest.")
    return 0


def _action(arguments: Arguments) -> int:
    if "version" in arguments:
        print(CONDOR_VERSION, CONDOR_PLATFORM, sep="\n")
    elif "owner" in arguments or "tilde" in arguments:
        _print_account(arguments)
    elif len(arguments.words) > 1 and arguments.words[0].lower() == "use":
        _print_template("".join(arguments.words[1:]))
    else:
        config = _load(arguments)
        if "config" in arguments:
            _print_sources(config)
        return _show(config, arguments)
    return 0


def main() -> int:
    return COMMAND.run(_action)
