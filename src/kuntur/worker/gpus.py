"""Finds NVIDIA GPUs through nvidia-smi, and describes them with the attributes that HTCondor's jobs ask about."""

import logging
import os
import re
import shutil
import subprocess
from typing import NamedTuple

from kuntur.classad import ClassAd, Value
from kuntur.slots.slot import unit_attribute

_FIELDS = "index,uuid,memory.total,compute_cap,pci.bus_id,ecc.mode.current,driver_version,name"
_PATIENCE = 60
_log = logging.getLogger(__name__)


class Gpu(NamedTuple):
    number: str
    uuid: str
    properties: dict[str, Value]


def discover() -> list[Gpu]:
    """Those that CUDA_VISIBLE_DEVICES allows, as a worker may itself be a job."""
    if not shutil.which("nvidia-smi"):
        return []
    try:
        rows = _ask(f"--query-gpu={_FIELDS}", "--format=csv,noheader,nounits").splitlines()
        cuda = re.search(r"CUDA Version\s*:\s*(\d+)\.(\d+)", _ask())
        found = [_read(row, cuda) for row in rows if row.strip()]
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        _log.warning("This machine offers no GPUs, as nvidia-smi failed: %s", error)
        return []
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return found
    allowed = [word.strip() for word in visible.split(",")]
    uuids = tuple(word for word in allowed if word.startswith("GPU-"))
    return [gpu for gpu in found if gpu.number in allowed or gpu.uuid.startswith(uuids)]


def describe(found: list[Gpu], flags: list[str]) -> ClassAd:
    """`flags` are those of condor_gpu_discovery; -uuid, -by-index, -repeat and -divide have an effect."""
    ad, names = ClassAd(), []
    copies, shares = _count(flags, "-repeat"), _count(flags, "-divide")
    for gpu in found:
        name = f"CUDA{gpu.number}" if "-by-index" in flags else gpu.uuid if "-uuid" in flags else gpu.uuid[:12]
        properties = {"Id": name, **gpu.properties}
        if isinstance(memory := properties.get("GlobalMemoryMb"), int):
            properties["GlobalMemoryMb"] = memory // shares
        ad[unit_attribute("GPUs", name)] = ClassAd(properties)
        names.append(name)
    for name, value in found[0].properties.items() if found else ():
        if all(gpu.properties.get(name) == value for gpu in found):
            value = value // shares if name == "GlobalMemoryMb" and isinstance(value, int) else value
            ad[f"GPUs_{name}"] = ad[f"CUDA{name}"] = value
    ad["DetectedGPUs"] = ", ".join(names * max(copies, shares)) or 0
    return ad


def _count(flags: list[str], flag: str) -> int:
    if flag not in flags:
        return 1
    following = "".join(flags[flags.index(flag) + 1 :][:1])
    return max(int(following), 1) if following.isdecimal() else 2


def _ask(*flags: str) -> str:
    argv = ["nvidia-smi", *flags]
    return subprocess.check_output(argv, stdin=subprocess.DEVNULL, timeout=_PATIENCE, text=True, errors="replace")


def _read(row: str, cuda: re.Match[str] | None) -> Gpu:
    number, uuid, memory, capability, bus, ecc, driver, name = (cell.strip() for cell in row.split(",", 7))
    properties: dict[str, Value] = {
        "DeviceName": name,
        "DeviceUuid": uuid.removeprefix("GPU-"),
        "DevicePciBusId": bus[-12:],
        "ECCEnabled": ecc == "Enabled",
        "NvidiaDriver": driver,
    }
    if memory.isdecimal():  # A value that a card lacks is "[N/A]".
        properties["GlobalMemoryMb"] = int(memory)
    if re.fullmatch(r"\d+\.\d+", capability):
        properties["Capability"] = float(capability)
    if cuda:
        properties["DriverVersion"] = float(f"{cuda[1]}.{cuda[2]}")
        properties["MaxSupportedVersion"] = int(cuda[1]) * 1000 + int(cuda[2]) * 10
    return Gpu(number, uuid, properties)
