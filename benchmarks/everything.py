"""Every measure on the performance page, in turn. It needs root, and an idle machine.

Usage: python benchmarks/everything.py [--short] [NAME[=SIZE[,SIZE]]...]

A name alone runs that measure at its full size, or with --short at a size that takes under a minute or two.
"""

import os
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

# Each has its script, and its short sizes. Those of measure.py take their own name and size as one argument.
MEASURES = {
    "peers": ("peers.py", "1"),
    "throughput": ("measure.py", ""),
    "sandboxed": ("measure.py", ""),
    "latency": ("measure.py", ""),
    "many_running": ("measure.py", "100"),
    "matching": ("measure.py", "200,500"),
    "dag_chain": ("measure.py", ""),
    "long_queue": ("long_queue.py", "100000"),
    "history": ("history.py", "20000"),
    "light_workers": ("light_workers.py", "200,3"),
    "soak": ("soak.py", "24000"),
}
HELP = f"{__doc__}\nThe names are {', '.join(MEASURES)}."


def command_for(word, is_short):
    name, _, sizes = word.partition("=")
    if name not in MEASURES:
        raise SystemExit(f"{HELP}\nNo measure is named {name!r}.")
    script, short = MEASURES[name]
    sizes = (sizes or short * is_short).replace(",", " ").split()
    arguments = ["=".join([name, *sizes])] if script == "measure.py" else sizes
    return [sys.executable, str(Path(__file__).with_name(script)), *arguments]


def main():
    if {"-h", "--help"} & {*sys.argv}:
        print(HELP)
        return
    os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    words = [word for word in sys.argv[1:] if word != "--short"] or MEASURES
    commands, failed = {word: command_for(word, "--short" in sys.argv) for word in words}, []
    for word, command in commands.items():
        print(f"== {word}", flush=True)
        began = time.monotonic()
        if subprocess.run(command).returncode:
            failed.append(word)
        print(f"== {word} took {time.monotonic() - began:.0f} s\n", flush=True)
    if failed:
        raise SystemExit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
