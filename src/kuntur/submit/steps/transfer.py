"""Which files travel with the job, and when."""

from __future__ import annotations

import os

from kuntur.submit import values
from kuntur.submit.job import Job
from kuntur.submit.steps.program import positive_size
from kuntur.submit.steps.streams import check_file

_WHETHER = {
    **dict.fromkeys(("YES", "TRUE", "ALWAYS"), "YES"),
    **dict.fromkeys(("NO", "FALSE", "NEVER"), "NO"),
    **dict.fromkeys(("IF_NEEDED", "AUTO"), "IF_NEEDED"),
}
_WHEN = {
    **dict.fromkeys(("ON_EXIT", "ONEXIT", "NEVER"), "ON_EXIT"),
    **dict.fromkeys(("ON_EXIT_OR_EVICT", "ALWAYS"), "ON_EXIT_OR_EVICT"),
    **dict.fromkeys(("ON_SUCCESS", "ONSUCCESS"), "ON_SUCCESS"),
    **dict.fromkeys(("NONE", "NULL"), "NONE"),
}


def mode(job: Job) -> None:
    whether = _choice(job, "should_transfer_files", "ShouldTransferFiles", _WHETHER)
    when = _choice(job, "when_to_transfer_output", "WhenToTransferOutput", _WHEN)
    if not whether:
        whether = _WHETHER.get(job.config.string("SUBMIT_DEFAULT_SHOULD_TRANSFER_FILES").upper(), "IF_NEEDED")
        if whether == "IF_NEEDED" and when == "ON_EXIT_OR_EVICT":
            whether = "YES"
    when = when or ("NONE" if whether == "NO" else "ON_EXIT")
    if (whether == "NO") != (when == "NONE") or (whether, when) == ("IF_NEEDED", "ON_EXIT_OR_EVICT"):
        problem = f"does not go with should_transfer_files = {whether}."
        raise job.bad_value("when_to_transfer_output", problem, "Remove this line, or change that one.")
    if (job.text("when_to_transfer_output") or "").upper() == "NEVER":
        problem = "when_to_transfer_output = NEVER means ON_EXIT, as it does in HTCondor 25."
        job.advise("when_to_transfer_output", problem, 'To bring nothing back, write: transfer_output_files = ""')
    job.set("ShouldTransferFiles", whether)
    if whether != "YES" and not job.has("FileSystemDomain"):
        job.set("FileSystemDomain", job.config.string("FILESYSTEM_DOMAIN"))
    if whether != "NO":
        job.set("WhenToTransferOutput", when)
    elif job.universe not in ("grid", "java", "vm") and job.boolean("transfer_executable"):
        raise _needs_transfer(job, "transfer_executable")


def _choice(job: Job, command: str, attribute: str, choices: dict[str, str]) -> str:
    text = job.string(f"#{attribute}") or job.text(command) or job.string(attribute)
    if text and text.upper() not in choices:
        raise job.bad_value(command, "is not known.", f"Use one of: {', '.join(dict.fromkeys(choices.values()))}.")
    return choices.get(text.upper(), "")


def _needs_transfer(job: Job, command: str) -> Exception:
    problem = f"{command} asks for a transfer, but should_transfer_files is NO."
    return job.error(command, problem, "Remove this line, or set should_transfer_files = YES.")


def listed_files(job: Job, command: str) -> list[str]:
    return values.file_list(values.unquoted(job.text(command) or ""))


def inputs(job: Job) -> None:
    names = listed_files(job, "transfer_input_files")
    if image := job.string("#Image"):
        names.append(image)
    is_transferred = job.string("ShouldTransferFiles") != "NO"
    if names and not is_transferred:
        raise _needs_transfer(job, "transfer_input_files")
    implied = [name for name in values.file_list(job.string("#Implied")) if is_transferred and name not in names]
    if names:
        job.set("TransferInput", ",".join(names + implied))
    if is_transferred and (public := listed_files(job, "public_input_files")):
        job.set("PublicInputFiles", ",".join(public))
    if job.text("disk_usage"):
        job.set("DiskUsage", positive_size(job, "disk_usage", values.KB))
        return
    if job.flag("TransferIn", True):
        names.append(job.string("In"))
    kilobytes = sum(job.files.kilobytes(job.path(name)) for name in names + implied if not values.url_scheme(name))
    program = job.get("ExecutableSize")
    kilobytes += program if isinstance(program, int) else 0
    job.set("DiskUsage", kilobytes)
    job.set("TransferInputSizeMB", -(-kilobytes // 1024))


def outputs(job: Job) -> None:
    if job.text("transfer_output_files"):
        if job.string("ShouldTransferFiles") == "NO":
            raise _needs_transfer(job, "transfer_output_files")
        job.set("TransferOutput", ",".join(listed_files(job, "transfer_output_files")))


def remaps(job: Job) -> None:
    if text := values.unquoted(job.text("transfer_output_remaps") or ""):
        job.set("TransferOutputRemaps", text)


def _remapped(job: Job) -> dict[str, str]:
    pairs = (remap.partition("=") for remap in job.string("TransferOutputRemaps").split(";"))
    return {name.strip(): place.strip() for name, _, place in pairs}


def check_files(job: Job) -> None:
    for name in listed_files(job, "transfer_input_files"):
        check_file(job, "transfer_input_files", name, is_written=False)
    remapped = _remapped(job)
    for name in filter(None, map(os.path.basename, listed_files(job, "transfer_output_files"))):
        check_file(job, "transfer_output_files", remapped.get(name, name), is_written=True)
    if log := job.string("UserLog"):
        check_file(job, "log", log, is_written=True)


def url_schemes(job: Job) -> None:
    """Note the schemes that the worker must have plugins for."""
    sent, destination = job.string("TransferInput"), job.string("OutputDestination")
    schemes = set()
    if "://" in sent or destination or "://" in job.string("TransferOutputRemaps"):
        names = [*values.file_list(sent), destination, *_remapped(job).values()]
        plugins = (plugin.partition("=")[0] for plugin in job.string("TransferPlugins").split(";"))
        brought = {scheme for schemes in plugins for scheme in values.words(schemes.lower())}
        schemes = {scheme for scheme in map(values.url_scheme, names) if scheme and scheme.lower() not in brought}
    job.set("#Schemes", ",".join(sorted(schemes, key=str.lower)))
