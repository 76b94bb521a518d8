"""Mistakes that leave a job ad valid, but not the one that its author meant."""

from __future__ import annotations

import os
import re

from kuntur.submit import values
from kuntur.submit.commands import BY_SPELLING, COMMANDS, HONOURED, REFUSED, Command, command_for
from kuntur.submit.expression_advice import review_expressions
from kuntur.submit.job import Job
from kuntur.submit.steps.program import RUNNABLE_UNIVERSES, working_form
from kuntur.submit.steps.requirements import slot_attributes
from kuntur.submit.steps.resources import NOT_RESOURCES, meant_request, own_resources
from kuntur.submit.steps.streams import checks_files
from kuntur.submit.steps.transfer import listed_files

_SMALL_REQUESTS = (("request_memory", "MB", 64), ("request_disk", "KB", 1024))
_AS_KUNTUR_DOES = {"notification": "never", "want_job_networking": "true"}
_MISREMEMBERED = {**NOT_RESOURCES, "num_retries": "max_retries", "retries": "max_retries", "memory": "request_memory"}
_COUNTERS = ("Process", "ProcId", "Cluster", "ClusterId")
_SHELL_COUNTER = r"(?<![$\\])\$\{?(Process|ProcId|Cluster|ClusterId)\b\}?"
_PATHS = ("input", "output", "error", "log", "transfer_input_files")


def review_job(job: Job) -> None:
    """For the first job of each queue statement, once it is built."""
    for name in job.macros.names():
        command = command_for(name)
        if command and job.text(name):
            _support(job, name, command)
            _stray_characters(job, name, command)
    _words_for_truth(job)
    _requests(job)
    _quotes_in_old_arguments(job)
    if job.context.check_files and not job.context.dry_run:
        _folders(job)
        _missing_inputs(job)
    _shell_habits(job)
    _memory_in_requirements(job)
    review_expressions(job)


def _support(job: Job, name: str, command: Command) -> None:
    text = (job.text(name) or "").lower()
    if name == "machine_count" and job.universe not in ("parallel", "mpi") and text != "1":
        job.advise(name, "machine_count has no effect outside the parallel universe.", "For cores, use request_cpus.")
    is_for_grid_alone = command.name.startswith("batch_") and command.universe == "grid"
    if is_for_grid_alone and job.universe != "grid" and not job.has(command.attribute):
        value = f'"{job.text(name)}"' if command.kind == "string" else job.text(name)
        problem = f"{job.written(name)} has no effect outside the grid universe."
        job.advise(name, problem, f"For a route or a pilot to read it, write: +{command.attribute} = {value}")
    if command.support == HONOURED or text == _AS_KUNTUR_DOES.get(command.name, "false"):
        return
    if command.name.startswith("*_oauth_") and job.text("use_oauth_services"):
        return
    if job.universe not in RUNNABLE_UNIVERSES:
        return  # The universe has been refused, which says it all.
    if command.support == REFUSED:
        problem = f"Kuntur does not support {job.written(name)}, and without it the job would not do the same."
        job.refuse(name, problem, "Remove the line if the job can do without it.")
    else:
        job.advise(name, f"{job.written(name)} has no effect in Kuntur.", "You can remove the line.")


def _stray_characters(job: Job, name: str, command: Command) -> None:
    text = job.text(name) or ""
    if command.kind == "expression" or command.name == "shell":
        return
    if not text.isascii() and not text.startswith('"') and any(quote in text for quote in values.CURLY_QUOTES[:3]):
        problem = f"{job.written(name)} has curly quotes, as from a web page, and they quote nothing."
        job.advise(name, problem, "Type straight quotes in their place.")
    if values.NO_BREAK_SPACE in text:
        problem = f"{job.written(name)} has a no-break space, as from a web page, and that is no blank."
        job.advise(name, problem, "Type the line again.")
    if re.search(r"\s#(\s|$)", text) and not text.endswith('"'):
        problem = f"The # in {job.written(name)} starts no comment: all that follows it is part of the value."
        job.advise(name, problem, "Move the comment to a line of its own.")


def _words_for_truth(job: Job) -> None:
    """Other commands refuse these words, but these two take them to mean something else."""
    for command, words, meant in (("transfer_executable", ("no", "0"), "false"), ("getenv", ("yes",), "true")):
        text = job.text(command) or ""
        if text.lower() in words:
            job.advise(command, f"{command} = {text} does not mean {meant}.", f"Write: {command} = {meant}")


def _requests(job: Job) -> None:
    for command, unit, plausible in _SMALL_REQUESTS:
        text, comma, _ = (job.text(command) or "").partition(",")
        if re.fullmatch(r"[0-9]{1,4}(\.[0-9]+)?", text) and 0 < float(text) < plausible:
            remedy = f"Give a unit: {text} GB, or {text} {unit} if you mean that."
            if comma:
                remedy = "A comma parts the amounts for each try. Write a fraction with a point, as in 1.5 GB."
            job.advise(command, f"{job.written(command)} = {job.text(command)} asks for only {text} {unit}.", remedy)
    for name in own_resources(job):
        if meant := meant_request(name):
            problem = f"{job.written(name)} asks for a resource that no worker is likely to have."
            job.advise(name, problem, f"Did you mean {meant}?")
    if not job.has("RequestGPUs"):
        for name in job.macros.names():
            if name.startswith(("gpus_m", "require_gpus")) and name in BY_SPELLING and job.text(name):
                job.advise(name, f"{name} has no effect, as the job asks for no GPU.", "Add: request_gpus = 1")


def _quotes_in_old_arguments(job: Job) -> None:
    text = job.text("arguments") or ""
    if text.startswith('"') or ("'" not in text and '"' not in text):
        return
    if re.search(r"""(?<![^\s=])'[^']*'(?!\S)""", text) or any(" " in part for part in text.split('\\"')[1::2]):
        problem = "Unless double quotes surround all the arguments, quotes group nothing and reach the program."
        job.advise("arguments", problem, "Write: arguments = " + working_form(text.replace('\\"', '"')))


def _memory_in_requirements(job: Job) -> None:
    own = None if job.text("my.requirements") else job.text("requirements")
    if (
        own
        and "memory" in slot_attributes(job, f"({own})")
        and not (job.text("request_memory") or job.text("my.requestmemory"))
    ):
        problem = "requirements tests the slot's Memory, but with no request_memory the job gets only the default."
        job.advise("requirements", problem, "Say what it needs, for example: request_memory = 4 GB")


def _folders(job: Job) -> None:
    for command in ("output", "error", "log"):
        name = job.text(command)
        if name and "$$(" not in name and not values.url_scheme(name):
            folder = os.path.dirname(job.path(name))
            if not job.files.is_folder(folder):
                job.advise(command, f"The folder {folder} does not exist.", "Create it before the job needs it.")


def _missing_inputs(job: Job) -> None:
    """Only advice, as a file may be made later. A site that asks for file checks has had them."""
    if checks_files(job) or job.text("skip_filechecks"):
        return
    names = [("input", job.string("In"))] * job.flag("TransferIn", True)
    names += [("transfer_input_files", name) for name in listed_files(job, "transfer_input_files")]
    names += [("scitokens_file", job.string("ScitokensFile"))] * job.has("ScitokensFile")
    for command, name in names:
        if "$$(" not in name and not values.url_scheme(name) and not os.path.exists(job.path(name)):
            is_list = command == "transfer_input_files"
            remedy = "Part the names with commas." if is_list and " " in name else "Mend its name."
            job.advise(command, f"{job.path(name)} does not exist.", f"{remedy} Or create it before the job starts.")


def _shell_habits(job: Job) -> None:
    """No shell reads these commands."""
    for command in ("arguments", *_PATHS):
        if found := re.search(_SHELL_COUNTER, job.text(command) or ""):
            job.advise(command, f"{found[0]} in {command} is plain text, not a macro.", f"Write $({found[1]}).")
    for command in _PATHS:
        text = job.text(command) or ""
        is_list = command == "transfer_input_files"
        if any(
            name.startswith(("~/", "$HOME/"))
            for name in (listed_files(job, "transfer_input_files") if is_list else [text])
        ):
            job.advise(command, f"~ and $HOME in {command} do not mean your home folder.", "Write $ENV(HOME).")
        elif not is_list and len(text) > 2 and text[0] == '"' == text[-1]:
            problem = f"The quotes in {command} are part of the file's name."
            job.advise(command, problem, "Remove them, even if the name has blanks.")


def review_file(job: Job, text: str, file: str, last_queue_line: int | None) -> None:
    """Once the whole of `text` is read: the lines that nothing used, and the macros that nothing defined."""
    macros = job.macros
    mentioned = _mentioned(job, text)
    for name, definition in macros.definitions.items():
        is_command = name.startswith("my.") or (command_for(name) and name not in NOT_RESOURCES)
        if is_command and definition.file == file and last_queue_line and definition.line > last_queue_line:
            job.advise(name, f"{definition.name} comes after the last queue, so no job gets it.", "Move it up.")
        elif not is_command and "." not in name and (name in NOT_RESOURCES or name not in mentioned):
            _unused(job, name, is_in_file=definition.file == file and not definition.template)
    for name in sorted(macros.undefined - macros.definitions.keys()):
        if meant := _nearest(name, _COUNTERS):
            line = text.count("\n", 0, max(text.lower().find(f"$({name}"), 0)) + 1
            job.findings.add(file, line, f"$({name}) is not defined, so it stands for nothing.", f"Write $({meant}).")


def review_failure(job: Job, text: str) -> None:
    """A misspelt command may be why a job could not be built."""
    mentioned = _mentioned(job, text)
    for name in job.macros.definitions:
        if "." not in name and name not in mentioned and not command_for(name):
            _unused(job, name, is_in_file=False)


def _mentioned(job: Job, text: str) -> set[str]:
    """The macros that were read, or that a branch not taken would have read."""
    return job.macros.asked | set(re.findall(r"[\w.]+", " ".join(re.findall(r"\$\w*\(([^()\n]*)", text.lower()))))


def _unused(job: Job, name: str, is_in_file: bool) -> None:
    problem = f"{job.written(name)} is not a submit command, and nothing uses it as a macro."
    known = [command for command in COMMANDS if "*" not in command]
    if meant := _MISREMEMBERED.get(name) or _nearest(name, known):
        job.advise(name, problem, f"Did you mean {meant}?")
    elif is_in_file and job.config.boolean("WARN_ON_UNUSED_SUBMIT_FILE_MACROS"):
        job.advise(name, problem, f"Remove it, or write +{job.written(name)} to put it in the job's ad.")


def _nearest(name: str, known: list[str] | tuple[str, ...]) -> str | None:
    from kuntur.config.spelling import nearest

    return nearest(name, known)
