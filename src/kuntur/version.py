"""Kuntur's version, and the HTCondor release whose behaviour it follows."""

import os

VERSION = "0.1.0"
HTCONDOR_VERSION = "25.7.2"

# Tools parse these two lines to decide which features they may use.
CONDOR_VERSION = f"$CondorVersion: {HTCONDOR_VERSION} 2026-12-25 BuildID: Kuntur-{VERSION} $"
CONDOR_PLATFORM = f"$CondorPlatform: {os.uname().machine.upper()}-Linux $"


def print_version() -> int:
    print(CONDOR_VERSION, CONDOR_PLATFORM, sep="\n")
    return 0
