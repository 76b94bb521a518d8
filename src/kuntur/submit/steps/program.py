"""What runs: the universe, the folder, the executable and its arguments."""

from __future__ import annotations

import os

from kuntur.job_terms import NODE_MARK, UNIVERSES, VANILLA_UNIVERSE
from kuntur.submit import argv, values
from kuntur.submit.job import Job

RUNNABLE_UNIVERSES = ("vanilla", "local", "scheduler", "parallel", "container", "docker", "grid")

KNOWN_UNIVERSES = UNIVERSES | {"mpi": 8}
"""No queue takes an MPI job, but a dry run shows its ad."""
_BY_NUMBER = {str(number): name for name, number in KNOWN_UNIVERSES.items()}
_CONTAINERS = ("docker", "container")
_KUNTUR = "kuntur"
_CLOUDS = ("ec2", "gce", "azure")


def choose_universe(job: Job) -> None:
    """Once for each cluster. Docker and container jobs are vanilla jobs with a flag."""
    name = _universe_name(job, "universe", job.text("universe") or job.config.get("DEFAULT_UNIVERSE") or "vanilla")
    job.universe = "vanilla" if name in _CONTAINERS else name
    job.set("JobUniverse", KNOWN_UNIVERSES[job.universe])
    docker_image, container_image = job.text("docker_image"), job.text("container_image")
    if job.universe in ("vanilla", "local"):
        if container_image and (docker_image or name == "docker"):
            raise job.error("container_image", "A Docker job cannot have a container_image too.", "Keep one image.")
        if name == "docker":
            job.set("WantDocker", True)
        elif name == "container" or docker_image or container_image:
            job.set("WantContainer", True)
            if docker_image:
                job.set("WantDockerImage", True)
    job.container = "docker" if "wantdocker" in job.own else "container" if "wantcontainer" in job.own else ""
    if remote := job.text("remote_universe"):
        remote = _universe_name(job, "remote_universe", remote)
        job.set("Remote_JobUniverse", KNOWN_UNIVERSES.get(remote, VANILLA_UNIVERSE))
    if job.boolean("WantParallelScheduling"):
        job.set("WantParallelScheduling", True)
    job.macros.set_node({"parallel": NODE_MARK, "mpi": "#MpInOdE#"}.get(name, ""))
    if name not in RUNNABLE_UNIVERSES:
        job.refuse("universe", f"Kuntur cannot run the {name} universe.", _choices())
    elif job.container and job.universe == "local":
        command = "docker_image" if docker_image else "container_image"
        job.refuse(command, "Kuntur runs no local universe job in a container.", "Use the container universe.")


def _universe_name(job: Job, command: str, text: str) -> str:
    name = text.lower()
    name = _BY_NUMBER.get(name, name)
    if name not in KNOWN_UNIVERSES and name not in _CONTAINERS:
        raise job.bad_value(command, "is not a universe that Kuntur or HTCondor 25 has.", _choices())
    return name


def _choices() -> str:
    return f"Use one of: {', '.join(RUNNABLE_UNIVERSES)}."


def grid_type(job: Job) -> str:
    return (job.text("grid_resource") or "").partition(" ")[0].lower() if job.universe == "grid" else ""


def initial_folder(job: Job) -> None:
    folder = job.text("initialdir")
    path = values.absolute(job.context.cwd, folder) if folder else job.context.cwd
    if job.context.check_files and not job.files.is_folder(path):
        raise job.error("initialdir", f"No such directory: {path}.", "Create it, or mend initialdir.")
    job.set("Iwd", path)
    job.set("#Iwd", path)
    job.macros.set_folder(path)


def executable(job: Job) -> None:
    if job.text("shell"):
        job.set("Cmd", "/bin/sh")
        job.set("TransferExecutable", False)
        return
    name = job.text("executable")
    if not name and job.has("Cmd"):
        return
    if not name and not job.container:
        raise job.error("executable", "The job has no executable.", "Add a line such as: executable = my_program")
    is_only_a_label = not name or job.universe == "vm" or grid_type(job) in _CLOUDS
    if name == _KUNTUR and job.files.start(values.absolute(job.context.cwd, name)) is None:
        # As for `kuntur mpirun`: the worker's own Kuntur, which it puts on the job's PATH.
        job.set("TransferExecutable", False)
        job.set("Cmd", "/usr/bin/env")
        job.set("#RunsKuntur", True)
    elif is_only_a_label or (job.text("transfer_executable") or "").startswith(("f", "F")):
        job.set("TransferExecutable", False)
        job.set("Cmd", name or "")
    elif name:
        path = values.absolute(job.context.cwd, name)
        job.set("Cmd", path)
        if "$$" not in name:
            _inspect(job, name, path)


def _on_path(job: Job, name: str) -> str | None:
    import shutil

    return shutil.which(name, path=job.context.environ.get("PATH", os.defpath))


def _inspect(job: Job, name: str, path: str) -> None:
    start = job.files.start(path)
    is_fatal = job.context.check_files and (job.text("skip_filechecks") or "").lower() != "warn"
    if start is None:
        if os.path.isfile(path) or not job.context.check_files:
            return
        reason = "it is not a file" if os.path.exists(path) else "No such file or directory"
        problem = f"Can't access executable file {values.excerpt(name)}: {reason}."
        remedy = "Give its path from here, or set transfer_executable = false if only the workers have it."
        if "/" not in name and (on_path := _on_path(job, name)):
            remedy = f"PATH is not searched. Write: executable = {on_path}"
    elif not start:
        problem, remedy = f"The executable {name} is empty.", "Build or copy it again."
    elif start.startswith(b"#!") and start.partition(b"\n")[0].endswith(b"\r"):
        problem = f"The script {name} has CRLF (Windows) line endings, so its #! line names no program."
        remedy = "Convert it with dos2unix."
        is_fatal &= not job.context.allow_crlf_script
    elif not start.startswith(b"#!") and b"\0" not in start and job.universe != "java":
        problem = f"The script {name} does not begin with #!, so Linux cannot start it."
        has_mark = start.startswith(b"\xef\xbb\xbf")
        remedy = "Save it without a byte order mark." if has_mark else "Make its first line, for example, #!/bin/sh"
        is_fatal = False
    else:
        return
    if is_fatal:
        raise job.error("executable", problem, remedy)
    job.advise("executable", problem, remedy)


def arguments(job: Job) -> None:
    if shell := job.text("shell"):
        job.set("Arguments", argv.join_new(["-c", shell]))
    elif job.text("arguments2"):
        if job.text("arguments") and not job.boolean("allow_arguments_v1"):
            raise job.error("arguments2", "arguments and arguments2 are both set.", "Keep one.")
        set_arguments(job, "arguments2", "Args", "Arguments")
    elif not set_arguments(job, "arguments", "Args", "Arguments"):
        _without_arguments(job)
    if job.get("#RunsKuntur"):
        for key, other in (("args", "arguments"), ("arguments", "args")):
            if key in job.own and (job.own[key] or not job.own.get(other)):
                job.set(job.spelling[key], f"{_KUNTUR} {job.own[key]}".rstrip())


def _without_arguments(job: Job) -> None:
    if job.string("Args") or job.string("Arguments"):
        problem = "arguments is empty here, so the job inherits the arguments of the first job."
        job.advise("arguments", problem, 'To give it none, write: arguments = ""')
    elif job.universe == "java":
        raise job.error("arguments", "A Java job needs its main class.", "Name it first in arguments.")
    elif not job.has("Args"):
        job.set_default("Arguments", "")


def set_arguments(job: Job, command: str, old: str, new: str) -> bool:
    """Put the command's words in the attribute of their syntax. False if it has no value."""
    text = job.text(command)
    if text is None:
        return False
    if '"' in text:
        if text.lstrip().startswith('"'):
            job.set(new, argv.join_new(quoted_words(job, command, text)))
            if job.shared.get(old.lower()) and not job.string(new):
                job.set(old, "")
            return True
        if text.count('"') != text.count('\\"'):
            problem = "has a double quote that is neither around the whole value nor escaped."
            raise job.bad_value(command, problem, f"Write: {command} = {working_form(text)}")
        text = text.replace('\\"', '"')
    job.set(old, " ".join(text.split() if text.isascii() else argv.split_old(text)))
    if job.shared.get(new.lower()):
        # The new syntax wins, so the cluster's would hide this job's own words.
        job.set(new, "")
    return True


def quoted_words(job: Job, command: str, text: str) -> list[str]:
    """The words of a value in the new syntax."""
    text = text.strip()
    inner = text[1:-1]
    if len(text) < 2 or text[-1] != '"' or '"' in inner.replace('""', ""):
        problem = "starts with a double quote, so one pair must surround the whole value."
        raise job.bad_value(command, problem, f"Write: {command} = {working_form(text)}")
    try:
        return argv.split_new(inner.replace('""', '"'))
    except argv.QuotingError as error:
        raise job.bad_value(command, f"cannot be read: {error}.", "Close it; inside quotes, '' is one quote.") from None


def working_form(text: str) -> str:
    """The new syntax for the words that a shell would make of `text`."""
    import shlex

    try:
        words = shlex.split(text[:2000])
    except ValueError:
        words = text[:2000].split()
    return quoted(words)


def quoted(words: list[str]) -> str:
    """`words` as a person would write them in the new syntax."""
    shown = (word if argv.join_new([word]) == word else "'" + word.replace("'", "''") + "'" for word in words)
    return '"' + " ".join(shown).replace('"', '""')[:400] + '"'


def nodes(job: Job) -> None:
    if job.universe not in ("parallel", "mpi") and not job.flag("WantParallelScheduling"):
        return
    count = job.integer("machine_count")
    if count is not None:
        job.set("MinHosts", count)
        job.set("MaxHosts", count)
    elif not job.has("MaxHosts"):
        raise job.error("universe", "A parallel job needs a number of nodes.", "Add a line such as: machine_count = 4")
    job.set("RequestCpus", 1)
    if job.universe == "parallel":
        job.set("WantIOProxy", True)
        job.set("JobRequiresSandbox", True)


def sizes(job: Job) -> None:
    if job.is_first and job.universe != "vm":
        program = job.string("Cmd")
        is_file = program and not values.url_scheme(program) and grid_type(job) not in _CLOUDS
        job.set("ExecutableSize", job.files.kilobytes(job.path(program)) if is_file else 0)
    if job.text("image_size"):
        job.set("ImageSize", positive_size(job, "image_size", values.KB))
    else:
        job.set_default("ImageSize", job.get("ExecutableSize") or 0)


def positive_size(job: Job, command: str, unit: int) -> int:
    amount = values.size(job.text(command) or "", unit)
    if amount is None or amount < 1:
        raise job.bad_value(command, "is not a size above zero.", "Write a number and a unit, such as 500 MB.")
    return amount
