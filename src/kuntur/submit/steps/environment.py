"""The job's variables: `environment`, and those that `getenv` copies."""

from __future__ import annotations

from functools import lru_cache

from kuntur.classad.wire import WireValue
from kuntur.submit import argv, values
from kuntur.submit.job import Job
from kuntur.submit.steps.program import quoted, quoted_words


def environment(job: Job) -> None:
    command = "environment2" if job.text("environment2") else "environment"
    text = job.text(command)
    if job.shared and not text:
        return
    if command == "environment2" and job.text("environment") and not job.boolean("allow_environment_v1"):
        raise job.error(command, "environment and environment2 are both set.", "Keep one.")
    inherited = _inherited(job.shared.get("environment"), job.shared.get("env"))
    variables = inherited | (_written(job, command, text) if text else {})
    variables |= _copied(job, variables, fits_old_syntax=bool(text) and command == "environment")
    entries = [name if value is None else f"{name}={value}" for name, value in sorted(variables.items())]
    wants_old = command == "environment" and not (job.text("env") or '"').startswith('"')
    if wants_old or job.has("Env"):
        job.set("Env", ";".join(entries))
        job.set("EnvDelim", ";")
    if not wants_old or job.has("Environment"):
        job.set("Environment", argv.join_new(entries))


@lru_cache(1)
def _inherited(new: WireValue | None, old: WireValue | None) -> dict[str, str | None]:
    """Later jobs of a submission add to the variables of its first."""
    if isinstance(new, str) and new.count("'") % 2 == 0:
        return _variables(argv.split_new(new))
    return _variables(argv.split_old_environment(old)) if isinstance(old, str) else {}


def _written(job: Job, command: str, text: str) -> dict[str, str | None]:
    is_new = text.lstrip().startswith('"')
    entries = quoted_words(job, command, text) if is_new else argv.split_old_environment(text)
    for entry in entries:
        if entry.startswith("=") or ("=" not in entry and "$$" not in entry):
            problem = f"has {values.excerpt(entry)!r}, which is not of the form NAME=value."
            remedy = "Write it like this: environment = \"A=1 B='two words'\""
            raise job.bad_value(command, problem, remedy)
    _advise_on_mixed_syntax(job, command, entries, is_new)
    return _variables(entries)


def _variables(entries: list[str]) -> dict[str, str | None]:
    """An entry with no `=` is a `$$()` reference, which the match fills in."""
    parts = (entry.partition("=") for entry in entries)
    return {name: value if equals else None for name, equals, value in parts}


def _advise_on_mixed_syntax(job: Job, command: str, entries: list[str], is_new: bool) -> None:
    """Blanks part variables inside double quotes, and semicolons part them outside."""
    if not job.is_first:
        return
    other = ";" if is_new else " "
    meant = [part for entry in entries for part in _assignments(entry, other)]
    if len(meant) > len(entries):
        where = "Inside double quotes a semicolon" if is_new else "Without double quotes around the value, a blank"
        problem = f"{where} does not part variables, so one variable swallows the next."
    elif is_new and any(entry.endswith(";") for entry in entries[:-1]):
        problem = "Inside double quotes a semicolon does not part variables, so it ends up in a value."
        meant = [entry.removesuffix(";") for entry in meant]
    elif not is_new and any(_without_quotes(entry) != entry for entry in entries):
        problem = "Without double quotes around the whole value, quotes become part of a variable."
    else:
        return
    job.advise(command, problem, f"Write: environment = {quoted([_without_quotes(entry) for entry in meant])}")


def _assignments(entry: str, separator: str) -> list[str]:
    """`entry`, cut wherever `separator` is followed by NAME=."""
    first, *rest = entry.split(separator)
    parts = [[first]]
    for piece in rest:
        name, equals, _ = piece.partition("=")
        if equals and name.isidentifier() and name.isupper():
            parts.append([])
        parts[-1].append(piece)
    return [separator.join(part) for part in parts]


def _without_quotes(entry: str) -> str:
    name, _, value = entry.partition("=")
    return f"{name}={value[1:-1]}" if len(value) > 1 and value[0] == value[-1] in "'\"" else entry


def _copied(job: Job, taken: dict[str, str | None], fits_old_syntax: bool) -> dict[str, str | None]:
    wanted = job.text("getenv")
    everything = values.truth(wanted or "false")
    if wanted is None or everything is False:
        return {}
    if everything and not job.config.boolean("SUBMIT_ALLOW_GETENV"):
        raise job.error("getenv", "This pool does not allow getenv = true.", "Name the variables: getenv = PATH, HOME")
    patterns = [] if everything else values.words(wanted.lower().replace(";", " "))
    barred = [pattern[1:] for pattern in patterns if pattern[0] == "!"]
    allowed = [pattern for pattern in patterns if pattern[0] != "!"]
    return {
        name: value
        for name, value in job.context.environ.items()
        if name not in taken
        and _travels(name + value, fits_old_syntax)
        and not (barred and _matches(name, barred))
        and (not allowed or _matches(name, allowed))
    }


def _travels(text: str, fits_old_syntax: bool) -> bool:
    """Bytes that are not UTF-8 come from os.environ as surrogates, which no message can carry."""
    is_text = text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)
    return is_text and "\n" not in text and not (fits_old_syntax and ";" in text)


def _matches(name: str, patterns: list[str]) -> bool:
    from fnmatch import fnmatchcase

    return any(fnmatchcase(name.lower(), pattern) for pattern in patterns)
