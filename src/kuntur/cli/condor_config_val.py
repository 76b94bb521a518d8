"""`condor_config_val`: prints the values of a config, and changes those of a running daemon."""

import os
import sys

from kuntur.cli.config_views import print_dump, print_sources, print_template, print_values, summary
from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.config import Config, load_config, machine
from kuntur.config.listing import Listing, list_all, list_named
from kuntur.errors import KunturError
from kuntur.version import CONDOR_VERSION, print_version

COMMAND = Command(
    "condor_config_val",
    "Print config values and where they come from, or change them on a running machine.",
    "[OPTIONS] [NAME... | 'NAME = value'... | use CATEGORY[:TEMPLATE]]",
    [
        Option("v|erbose", "Add the file and line, and the text before expansion"),
        Option("du|mp", "Print every name that matches one of the regular expressions given, or all"),
        Option("sum|mary", "Print what each file sets; :detected adds the facts of this machine", modifiers=True),
        Option("ra|w", "Do not expand macros"),
        Option("ex|panded", "Expand macros in a dump"),
        Option("ev|aluate", "Evaluate the value, if it is an expression of constants"),
        Option("def|ault", "Print the value that a knob has when it is not set"),
        Option("con|fig", "List the config files that were read"),
        Option("mac|ro", "Expand each word as if it were a value; :path tidies the result as a path", modifiers=True),
        Option("wr|iteconfig", "Write what the files set as one config; - is standard output", "FILE"),
        Option("sub|system", "Read the files as that daemon would", "NAME"),
        Option("loc|al-name", "Read the files as the daemon of that local name would", "NAME"),
        Option("root-c|onfig", "Read this file in place of the main config file", "FILE"),
        Option("mas|ter", "Ask the running master, not the files"),
        Option("sta|rtd", "Ask the running worker"),
        Option("sc|hedd", "Ask the running access point"),
        Option("neg|otiator col|lector", "Ask the running manager"),
        Option("n|ame", "Ask a daemon of this machine, by way of the manager", "MACHINE"),
        Option("p|ool", "The manager to go through", "HOST[:PORT]"),
        Option("set", "Set each 'NAME = value' for good, from the next reconfig"),
        Option("unset", "Take back the -set of each name"),
        Option("rset", "Set each 'NAME = value' from the next reconfig until the master restarts"),
        Option("runset", "Take back the -rset of each name"),
        Option("mix|edcase", "Keep the letter case of names in messages"),
        Option("t|ilde", "Print the home folder of the account 'condor'"),
        Option("o|wner", "Print the account that the daemons use"),
        Option("vers|ion", "Print the version"),
    ],
    "condor_config_val -verbose START",
    refused="ad|dress us|ed unu|sed ho|st",
    ineffective="deb|ug stats inf|o diag|nostic",
)

_DAEMONS = ("master", "startd", "schedd", "negotiator")
_CHANGES = ("set", "unset", "rset", "runset")


def _load(arguments: Arguments) -> Config:
    root = arguments.value("root-config")
    environ = {**os.environ, "CONDOR_CONFIG": root} if root else None
    config = load_config(arguments.value("subsystem") or "TOOL", environ, arguments.value("local-name") or "")
    for warning in config.warnings:
        print(f"WARNING: {warning}", file=sys.stderr)
    return config


def _daemon(arguments: Arguments) -> str:
    """The daemon that is asked, or nothing for the files."""
    if named := arguments.last(*_DAEMONS):
        return named
    return "master" if arguments.every("name", "pool", *_CHANGES) else ""


def _machine(config: Config, arguments: Arguments) -> str:
    return arguments.value("name") or arguments.value("pool") or config.string("FULL_HOSTNAME")


def _change(config: Config, arguments: Arguments) -> int:
    from kuntur.client.masters import ask_master
    from kuntur.config.overrides import Setting
    from kuntur.protocol.settings import ChangeSetting

    hows = {given.name for given in arguments.every(*_CHANGES)}
    if len(hows) > 1 or not arguments.words:
        raise UsageError("Give one of -set, -unset, -rset and -runset, and then the settings or names.")
    how, daemon = hows.pop(), _daemon(arguments)
    has_value = "un" not in how
    for text in arguments.words:
        Setting(text, has_value)
    for text in arguments.words:
        request = ChangeSetting(daemon.upper(), text, has_value, how[0] != "r", machine=arguments.value("name") or "")
        ask_master(config, request, arguments.value("pool"))
        print(f'Successfully {how.removeprefix("r")} configuration "{text}" on {daemon} {_machine(config, arguments)}.')
    return 0


def _listing(config: Config, arguments: Arguments, names: list[str] | None) -> Listing:
    if daemon := _daemon(arguments):
        from kuntur.client.masters import ask_master
        from kuntur.protocol.settings import ListSettings

        request = ListSettings(daemon.upper(), names or [], machine=arguments.value("name") or "")
        return ask_master(config, request, arguments.value("pool")).listing
    if names is not None:
        return list_named(config, names)
    return list_all(config, expands=bool(arguments.every("expanded", "evaluate", "verbose")))


def _write_config(listing: Listing, file: str) -> None:
    if file == "-":
        print(summary(listing), end="")
    else:
        with open(file, "w", encoding="utf-8") as out:
            out.write(summary(listing))


def _print_macros(config: Config, arguments: Arguments) -> None:
    if _daemon(arguments):
        raise UsageError("-macro reads the files, and cannot ask a daemon.")
    is_path = any(given.modifiers for given in arguments.every("macro"))
    for word in arguments.words:
        print(os.path.normpath(config.expand(word)) if is_path else config.expand(word))


def _show(config: Config, arguments: Arguments) -> int:
    if "config" in arguments:
        print_sources(_listing(config, arguments, ["SUBSYSTEM"]).sources)
    if file := arguments.value("writeconfig"):
        _write_config(_listing(config, arguments, None), file)
    elif "summary" in arguments:
        has_detected = any(given.modifiers for given in arguments.every("summary"))
        text = summary(_listing(config, arguments, None), "verbose" in arguments, has_detected)
        print(f"# condor_config_val {CONDOR_VERSION}\n{text}", end="")
    elif "dump" in arguments:
        asked = f"{_daemon(arguments)} on" if _daemon(arguments) else "machine:"
        print_dump(_listing(config, arguments, None), arguments, f"{asked} {_machine(config, arguments)}")
    elif "macro" in arguments:
        _print_macros(config, arguments)
    elif arguments.words:
        return print_values(_listing(config, arguments, arguments.words), arguments)
    elif "config" not in arguments:
        raise UsageError("Name a knob, or give -dump or -summary. Run 'condor_config_val -help' for the rest.")
    return 0


def _print_account(arguments: Arguments) -> None:
    home = machine.home_of("condor")
    if "owner" in arguments:
        print("condor" if home and os.getuid() == 0 else machine.user_name())
    elif home:
        print(home)
    else:
        raise KunturError("This machine has no account named condor.")


def _action(arguments: Arguments) -> int:
    if "version" in arguments:
        print_version()
    elif arguments.every("owner", "tilde"):
        _print_account(arguments)
    elif len(arguments.words) > 1 and arguments.words[0].lower() == "use":
        print_template("".join("".join(arguments.words[1:]).split()))
    else:
        return (_change if arguments.every(*_CHANGES) else _show)(_load(arguments), arguments)
    return 0


def main() -> int:
    return COMMAND.run(_action)
