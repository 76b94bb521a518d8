"""Lend this allocation or container to a pool, for a while."""

import logging
import os
import sys
import time

from kuntur.cli.options import Arguments, Command, Option, UsageError
from kuntur.cli.token_files import one_token
from kuntur.client.masters import to_manager
from kuntur.client.personal import pool_address
from kuntur.config import Config, load_config
from kuntur.config.durations import seconds_of
from kuntur.daemon.logs import log_to
from kuntur.errors import InputError
from kuntur.federation.pilots import stay
from kuntur.federation.pilots.allocation import UNKNOWN, detect
from kuntur.federation.pilots.factory import GOT_NO_JOB
from kuntur.federation.pilots.terms import lines_of
from kuntur.keeper.kernel import become_subreaper
from kuntur.protocol.pilots import PILOT, IssuePilotToken
from kuntur.security.claims import peek
from kuntur.security.wallet import Held

COMMAND = Command(
    "kuntur worker",
    "Run a pool's jobs in this batch job or container, with no root, until it is idle or its time is up.",
    "[HOST[:PORT] --token-file FILE] [OPTIONS]",
    [
        Option("t|oken-file", "The token from 'kuntur token pilot'; - reads standard input", "FILE"),
        Option("lifetime", "Leave within this time, even if the allocation lasts longer", "TIME"),
        Option("idle", "Leave after this long with no job. By default 2m", "TIME"),
        Option("retire", "Start no job in this time before GLIDEIN_ToDie. By default a tenth of its life", "TIME"),
        Option("grace", "The time from a job's kill signal to SIGKILL at the end. By default 25s", "TIME"),
        Option("site", "Its GLIDEIN_Site. By default the cluster's name", "NAME"),
        Option("scratch", "Where to make its folder. By default HTCondor's scratch, TMPDIR or /tmp", "FOLDER"),
        Option("set", "Add a line to its config, such as START=... or RESERVED_MEMORY=200", "KNOB=VALUE"),
        Option("expect-job", f"Exit with {GOT_NO_JOB} if no job came"),
    ],
    "sbatch --cpus-per-task 8 --mem 16G --time 2:00:00 --wrap 'exec kuntur worker'",
)
_OWN_TOKEN_SECONDS = 600
_OWN_STAY_SECONDS = 30 * 86400


def _work(arguments: Arguments) -> int:
    path = arguments.value("token-file")
    if len(arguments.words) != bool(path):
        raise UsageError("Give the manager and --token-file, or neither for your personal pool on a shared home.")
    idle, grace = seconds_of(arguments.value("idle") or "2m"), seconds_of(arguments.value("grace") or "25s")
    retirement = seconds_of(text) if (text := arguments.value("retire")) else None
    now, settings = time.time(), _settings(arguments)
    log_to(logging.StreamHandler(sys.stderr))
    allocation = detect(os.environ, now)
    allocation.site = arguments.value("site") or allocation.site or UNKNOWN
    allocation.scratch = arguments.value("scratch") or allocation.scratch
    if allocation.scratch and not os.access(allocation.scratch, os.W_OK | os.X_OK):
        raise UsageError(f"{allocation.scratch} is not a folder that you can write to. Name another with --scratch.")
    if lifetime := arguments.value("lifetime"):
        allocation.ends_at = min(allocation.ends_at, now + seconds_of(lifetime))
    if path:
        manager, held = arguments.words[0], _pilot_token(path)
    else:
        config = load_config()
        manager = pool_address(config)
        token = to_manager(config).call(IssuePilotToken([], _OWN_TOKEN_SECONDS, _OWN_STAY_SECONDS)).token
        held = Held(token, peek(token))
        # It has found the pool's folder, so it sees the pool's files.
        settings = lines_of({"FILESYSTEM_DOMAIN": config.string("FILESYSTEM_DOMAIN")}) + settings
    become_subreaper()
    has_worked = stay.serve(stay.Plan(manager, held, allocation, idle, grace, retirement, settings))
    return GOT_NO_JOB if "expect-job" in arguments and not has_worked else 0


def _settings(arguments: Arguments) -> str:
    lines = arguments.values("set")
    for line in lines:
        if not line.partition("=")[0].strip().isidentifier() or "=" not in line or line.endswith("\\"):
            raise UsageError(f"--set needs KNOB=VALUE, and {line[:80]!r} is not that.")
    text = "".join(f"{line}\n" for line in lines)
    Config.from_text(text).expression("START")  # A mistake should not cost the token.
    return text


def _pilot_token(path: str) -> Held:
    held = one_token(path, PILOT)
    if held.claims.kind != PILOT:
        remedy = "Get one with 'kuntur token pilot'. For a machine that stays, use 'kuntur join'."
        raise InputError(path, 0, f"This is a token of the kind {held.claims.kind}, and not a pilot's.", remedy)
    return held


def main() -> int:
    return COMMAND.run(_work)
