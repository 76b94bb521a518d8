"""A job as a Slurm batch script. The script notes how the job fared, which Slurm forgets within minutes."""

import math
import re
import shlex

from kuntur.classad import ClassAd
from kuntur.federation.batch import Refused, Work
from kuntur.federation.router import fates
from kuntur.federation.router.errand import Errand
from kuntur.slots import reasons
from kuntur.slots.outcome import Outcome
from kuntur.submit.argv import job_arguments, job_environment
from kuntur.transfer.plan import Plan

NOTES = "notes"
_UNTRACKABLE = ("--clusters", "--array", "--wrap", "--wait", "--test-only", "--uid", "--export-file")
_UNTRACKABLE_SHORT = re.compile(r"-[HOQsv]*[MaW].*|:", re.S)
_BEGAN = re.compile(r"^began ([0-9]{1,12})\n", re.M)
_ENDED = re.compile(r"^ended ([0-9]{1,12}) ([0-9]{1,3})\n", re.M)
_TIME = re.compile(r"([0-9]{1,9})m([0-9]{1,2}(?:[.,][0-9]{1,9})?)s")
_UNABLE = {
    "cwd": (reasons.BAD_WORKING_FOLDER, "cannot enter"),
    "stdin": (reasons.CANNOT_OPEN_INPUT, "cannot read"),
    "stdout": (reasons.CANNOT_OPEN_OUTPUT, "cannot write"),
    "stderr": (reasons.CANNOT_OPEN_OUTPUT, "cannot write"),
    "executable": (reasons.CANNOT_CREATE_PROCESS, "cannot execute"),
}

# A shell gives 128 + N for an exit code and for a signal alike, but remarks on a signal alone.
_SCRIPT = """#!/bin/sh
exec >>{notes} 2>&1
unable() {{ echo "unable $1"; exit 1; }}
trap 'echo stopped' TERM
cd {cwd} || unable cwd
[ -f {executable} ] && [ -x {executable} ] || unable executable
command exec 3<{stdin} || unable stdin
command exec 4>{stdout} || unable stdout
command exec 5>{stderr} || unable stderr
echo "began $(date +%s)"
while :; do
    (
{exports}
        exec {command} <&3 >&4 2>&5 3<&- 4>&- 5>&-
    )
    status=$?
    [ $status = {checkpoint_code} ] || break
done
echo "ended $(date +%s) $status"
times
exit $status
"""


def slurm_work(errand: Errand, plan: Plan, folder: str) -> Work:
    """Raises KunturError if the job cannot be put to Slurm."""
    ad = plan.job_ad
    return Work(
        tag=errand.tag,
        folder=folder,
        executable=plan.executable,
        script=_script(ad, plan, folder),
        cpus=_amount(ad, "RequestCpus"),
        memory_mb=_amount(ad, "RequestMemory"),
        gpus=_amount(ad, "RequestGPUs"),
        seconds=ad.integer("BatchRuntime"),
        queue=ad.string("BatchQueue"),
        project=ad.string("BatchProject"),
        extra=_extra_arguments(ad),
        is_gated=True,
    )


def slurm_ending(errand: Errand, plan: Plan, notes: str, now: float) -> tuple[Outcome, float]:
    """The outcome of a copy that has ended, and when it began, or 0. The job may have written anything in `notes`."""
    outcome, seen = fates.verdict_on_ended(errand, now), errand.seen
    began = _BEGAN.search(notes)
    ended = began and _ENDED.search(notes, began.end())
    remarks = notes[began.end() : ended.start()] if began and ended else ""
    began_at = min(now, max(errand.began_at, int(began[1]))) if began else 0.0
    if unable := re.search(rf"^unable ({'|'.join(_UNABLE)})$", notes, re.M):
        code, verb = _UNABLE[unable[1]]
        outcome = fates.failure(errand, f"Slurm's node {verb} {getattr(plan, unable[1])}", now, code)
    elif outcome.kind == "exited" and not began:
        problem = f"its copy {errand.copy_id} did not begin. Slurm's nodes must see JOB_ROUTER_STAGING_DIR"
        outcome = fates.failure(errand, f"{problem}, which is {errand.staging}", now, reasons.BAD_WORKING_FOLDER)
    elif ended and (outcome.kind == "exited" or (seen is None and "stopped" not in remarks)):
        status, at = int(ended[2]), min(now, max(began_at, int(ended[1])))
        is_signal = status > 128 and bool(remarks.strip())
        outcome = Outcome("exited", at, None if is_signal else status, status - 128 if is_signal else None)
    elif began and outcome.kind == "declined":
        outcome.kind = "evicted"
    if len(times := _TIME.findall(notes)) >= 4:
        user, system = (60 * int(minutes) + float(seconds.replace(",", ".")) for minutes, seconds in times[-2:])
        outcome.usage = outcome.usage | {"RemoteUserCpu": user, "RemoteSysCpu": system}
    return outcome, began_at


def _amount(ad: ClassAd, name: str) -> int:
    if not math.isfinite(amount := ad.number(name)):
        raise Refused(f"{name} is {amount}, which is no amount.")
    return math.ceil(amount)


def _script(ad: ClassAd, plan: Plan, folder: str) -> str:
    variables = (
        job_environment(ad) | plan.environment | {"_CONDOR_SCRATCH_DIR": plan.scratch, "_CONDOR_JOB_IWD": plan.cwd}
    )
    variables = {"OMP_NUM_THREADS": str(_amount(ad, "RequestCpus") or 1)} | variables
    is_plain = {name: name.isascii() and name.isidentifier() for name in variables}
    exports = [shlex.join(["export", f"{name}={value}"]) for name, value in variables.items() if is_plain[name]]
    others = [f"{name}={value}" for name, value in variables.items() if not is_plain[name]]
    paths = {name: shlex.quote(getattr(plan, name)) for name in _UNABLE}
    return _SCRIPT.format(
        **(paths | ({"stderr": "&4"} if plan.stderr == plan.stdout else {})),
        notes=shlex.quote(f"{folder}/{NOTES}"),
        exports="\n".join(exports),
        command=shlex.join([*(("env", "--", *others) if others else ()), plan.executable, *job_arguments(ad)]),
        checkpoint_code=ad.integer("SuccessCheckpointExitCode", -1),
    )


def _extra_arguments(ad: ClassAd) -> list[str]:
    try:
        words = shlex.split(ad.string("BatchExtraSubmitArgs"))
    except ValueError as error:
        raise Refused(f"batch_extra_submit_args cannot be split into words: {error}.") from None
    for word in filter(_is_untrackable, words):
        raise Refused(f"With {word[:40]} in batch_extra_submit_args, the copy could not be followed.")
    return words


def _is_untrackable(word: str) -> bool:
    """sbatch takes the beginning of an option for the option."""
    name = word.partition("=")[0]
    is_long = name.startswith("--") and name != "--export" and any(each.startswith(name) for each in _UNTRACKABLE)
    return is_long or bool(_UNTRACKABLE_SHORT.fullmatch(word))
