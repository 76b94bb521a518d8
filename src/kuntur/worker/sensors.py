"""Slot attributes that change by themselves: load, idle keyboards, the clock."""

import glob
import os
import time

import psutil

from kuntur.classad.wire import WireAd

NAMES = frozenset(
    {"loadavg", "condorloadavg", "totalloadavg", "totalcondorloadavg", "keyboardidle", "consoleidle"}
    | {"clockmin", "clockday", "mycurrenttime"}
)


def read(console_devices: list[str], jobs_load: float, slots: int, now: float) -> WireAd:
    """Every slot shows an equal part of the load that no job causes."""
    total = round(os.getloadavg()[0], 2)
    console = _last_use([os.path.join("/dev", name) for name in console_devices])
    keyboard = max(console, _last_use(glob.glob("/dev/pts/[0-9]*") + glob.glob("/dev/tty[0-9]*")))
    clock = time.localtime(now)
    return {
        "TotalLoadAvg": total,
        "TotalCondorLoadAvg": round(jobs_load, 2),
        "LoadAvg": round(max(total - jobs_load, 0.0) / max(slots, 1), 2),
        "CondorLoadAvg": 0.0,
        "KeyboardIdle": max(int(now - keyboard), 0),
        "ConsoleIdle": max(int(now - console), 0),
        "ClockMin": clock.tm_hour * 60 + clock.tm_min,
        "ClockDay": (clock.tm_wday + 1) % 7,
        "MyCurrentTime": int(now),
    }


def _last_use(devices: list[str]) -> float:
    latest = psutil.boot_time()
    for device in devices:
        try:
            latest = max(latest, os.stat(device).st_atime)
        except OSError:
            continue  # This machine has no such device, or the terminal has just closed.
    return latest
