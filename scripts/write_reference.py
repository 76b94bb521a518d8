"""Write docs/reference/ from the tables of knobs, submit commands and options. With --check, only compare."""

import argparse
import importlib
import pkgutil
import re
import sys
from pathlib import Path

import kuntur.cli
from kuntur.cli.options import Command
from kuntur.config.catalog import catalog
from kuntur.config.defaults import htcondor_defaults, htcondor_knobs_without_default, knob_tables
from kuntur.config.templates import CATEGORIES, public_templates
from kuntur.submit.commands import COMMANDS, HONOURED, NO_EFFECT, REFUSED

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
NOTICE = "<!-- Written by scripts/write_reference.py from the tables in the code. Edit those, and run it. -->"


def code(text):
    return f"`{text}`" if text else ""


def prose(text):
    return re.sub(r"([<*\\])", r"\\\1", text)


def table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def name_list(names):
    return ", ".join(code(name) for name in sorted(set(names), key=lambda name: (name.lower(), name)))


def knob_row(knob):
    _, theirs = htcondor_defaults().get(knob.name.lower(), ("", ""))
    differs = "".join(theirs.lower().split()) != "".join((knob.default or "").lower().split())
    return [code(knob.name), knob.type, code(knob.default), code(theirs) if differs else "", prose(knob.help)]


def knobs_page():
    yield "# Knobs"
    yield (
        "Kuntur honours the knobs in these tables. A word in angle brackets stands for any name or number. "
        "HTCondor's default is given where it is written otherwise. "
        "[Configuration](../configuration.md) describes the language."
    )
    for area, knobs in knob_tables().items():
        yield f"## {area.replace('_', ' ').capitalize()}"
        yield table(["Knob", "Type", "Default", "HTCondor's default", "Meaning"], map(knob_row, knobs))
    yield "## Templates"
    rows = [
        [
            code(f"use {category.upper()}"),
            *(
                name_list(each.name for each in public_templates(category) if each.has_effect == wanted)
                for wanted in (True, False)
            ),
        ]
        for category in CATEGORIES
    ]
    yield table(["Category", "Templates", "Read, with no effect"], rows)
    known = catalog()
    yield "## Accepted, but not acted on"
    yield "`kuntur check` passes these, and the master logs each one that is set."
    example = {"<SUBSYS>": "SCHEDD", "<LEVEL>": "READ", "<N>": "1"}

    def support(name):
        return known.find(re.sub(r"<\w+>", lambda found: example.get(found[0], "x"), name)).support

    entries = [*known.plain.values(), *known.families.values()]
    yield name_list(entry.name for entry in entries if entry.support == support(entry.name) == "accepted")
    yield "## No effect"
    yield "`kuntur check` and the master's log report each of these knobs of HTCondor's that a config sets."
    theirs = [*(name for name, _ in htcondor_defaults().values()), *htcondor_knobs_without_default().values()]
    unused = [name for name in theirs if support(name) == "no effect"]
    for letter in sorted({name[0].upper() for name in unused}):
        yield name_list(name for name in unused if name[0].upper() == letter)


def submit_page():
    yield "# Submit commands"
    yield "Names ignore case, and a `*` stands for any name."
    for support, title, remark in (
        (HONOURED, "Honoured", "These do what they do in HTCondor."),
        (
            NO_EFFECT,
            "No effect",
            "These go into the job's ad as in HTCondor, and `condor_submit` says that they do nothing.",
        ),
        (REFUSED, "Refused", "A job with one of these would not do what was asked, so it is not queued."),
    ):
        yield f"## {title}"
        yield remark
        rows = [
            [
                code(command.name),
                name_list(
                    name for name in command.spellings if name not in (command.name.lower(), command.attribute.lower())
                ),
                command.kind,
                code(command.attribute),
                prose(f"{command.help} Only in the {command.universe} universe." if command.universe else command.help),
            ]
            for _, command in sorted(COMMANDS.items())
            if command.support == support
        ]
        yield table(["Command", "Also written", "Kind", "Job attribute", "Meaning"], rows)


def commands():
    names = sorted(module.name for module in pkgutil.iter_modules(kuntur.cli.__path__))
    found = (getattr(importlib.import_module(f"kuntur.cli.{name}"), "COMMAND", None) for name in names)
    return list({command.name: command for command in found if isinstance(command, Command)}.values())


def commands_page():
    yield "# Commands and their options"
    yield "An option can be shortened as in HTCondor. One that is not listed is refused."
    listed = commands()
    yield table(
        ["Command", "Purpose"],
        ([f"[{each.name}](#{each.name.replace(' ', '-')})", prose(each.summary)] for each in listed),
    )
    for command in listed:
        yield f"## {command.name}"
        yield prose(command.summary)
        yield f"    {command.name} {command.usage}".rstrip()
        yield table(["Option", "Meaning"], ([code(flag), prose(text)] for flag, text in command.flag_rows()))
        for label, options in (("Accepted, with no effect", command._ineffective), ("Refused", command._refused)):
            if options:
                yield f"{label}: {name_list(f'-{option.name}' for option in options)}."
        yield "Example:"
        yield "\n".join(f"    {line.strip()}" for line in command.example.split("\n"))


PAGES = {"knobs.md": knobs_page, "submit-commands.md": submit_page, "commands.md": commands_page}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and exit 1 if a page is out of date")
    is_check = parser.parse_args().check
    status = 0
    for name, page in PAGES.items():
        path, text = FOLDER / name, "\n\n".join([NOTICE, *page()]) + "\n"
        if not is_check:
            FOLDER.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            print(f"docs/reference/{name} is out of date. Run: python scripts/write_reference.py", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
