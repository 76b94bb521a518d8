"""The standard tables of condor_status."""

from collections.abc import Callable

from kuntur.cli.output.job_renderers import JOB_RENDERERS
from kuntur.cli.output.slot_renderers import SLOT_RENDERERS
from kuntur.cli.output.table import Column, Renderer, Table

_SHOW = JOB_RENDERERS | SLOT_RENDERERS
_TEXT = Renderer(lambda value, _: value if isinstance(value, str) else "")
_LEAST_NAME, _LEAST_MACHINE = 12, 7
_COLLECTOR_COUNTS = ("RunningJobs", "  IdleJobs", "HostsTotal")
# What the columns other than Name and Machine take, in the tables that give way to a narrow terminal.
_FIXED_WIDTHS = {"slots": 61, "server": 65, "claimed": 63, "state": 70, "schedd": 35, "submitters": 35}


def _fixed(source: str, heading: str, width: int, show: str | Renderer = _TEXT, missing: str = "??") -> Column:
    return Column(source, heading, width, show, missing, cuts=False)


def _number(source: str, heading: str, pattern: str, missing: str = "") -> Column:
    return Column(source, heading, None, pattern, missing)


def _at_least(width: int, source: str) -> Column:
    column = Column(source, source)
    column.width = width
    return column


def _name() -> Column:
    return _fixed("Name", "Name", -34, "%s")


def _system() -> list[Column]:
    return [_name(), _fixed("OpSys", "OpSys", -10), _fixed("Arch", "Arch", -8)]


def _load() -> Column:
    return Column("CondorLoadAvg", "LoadAv", 6, _SHOW["LOAD_AVG"], "??")


def _slots(is_roomy: bool) -> list[Column]:
    heading = "ActivityTime" if is_roomy else "  ActvtyTime"
    return [
        *_system(),
        Column("State", "State"),
        _fixed("Activity", "Activity", -8, _SHOW["ACTIVITY_OR_OCU"]),
        _load(),
        _fixed("Memory", "Mem", 4, "%4d"),
        Column(
            "EnteredCurrentActivity",
            heading,
            None if is_roomy else 12,
            _SHOW["ACTIVITY_TIME"],
            "-",
            has_prefix=is_roomy,
        ),
    ]


def _server() -> list[Column]:
    widths = {"Memory": 8, "Disk": 9, "Mips": 7, "KFlops": 9}
    return [*_system(), _load(), *(_fixed(name, name, width, "%d") for name, width in widths.items())]


def _claimed() -> list[Column]:
    return [*_system(), _load(), _fixed("RemoteUser", "RemoteUser", -20), _fixed("ClientMachine", "ClientMachine", -16)]


def _state() -> list[Column]:
    return [
        _name(),
        Column("Cpus", "Cpu"),
        _fixed("Memory", " Mem", 5),
        _load(),
        Column("KeyboardIdle", "  KbdIdle", 12, _SHOW["TIME"], "??"),
        _fixed("State", "State", -7),
        Column("EnteredCurrentState", "  StateTime", 12, _SHOW["ELAPSED_TIME"], "??"),
        Column("Activity", "Activ"),
        Column("EnteredCurrentActivity", "  ActvtyTime", 12, _SHOW["ELAPSED_TIME"], "-"),
    ]


def _gpus() -> list[Column]:
    device = 'GPUs_DeviceName ?: join(",", evalInEachContext(DeviceName, AvailableGPUs)) ?: CUDADeviceName'
    return [
        Column("Name", "Name"),
        _fixed("Activity", "ST", 2, _SHOW["ACTIVITY_CODE"]),
        Column("RemoteUser", "User", None, "%s", "_"),
        _number("GPUs", "GPUs", "%4d"),
        Column("GPUs_GlobalMemoryMb", "GPU-Memory", None, _SHOW["READABLE_MB"], "_"),
        Column(device, "GPU-Name", None, "%s", "*"),
    ]


def _job_counts(prefix: str) -> list[Column]:
    headings = {"Running": "RunningJobs", "Idle": "  IdleJobs", "Held": "  HeldJobs"}
    counts = [_number(f"{prefix}{status}Jobs", heading, f"%{len(heading)}d") for status, heading in headings.items()]
    return [_at_least(15, "Name"), _at_least(12, "Machine"), *counts]


def _collector() -> list[Column]:
    counts = [_number(heading.strip(), heading, f"%{len(heading)}d") for heading in _COLLECTOR_COUNTS]
    return [_at_least(4, "Name"), _at_least(18, "Machine"), *counts]


def _any() -> list[Column]:
    types = [_fixed(f'{name} ?: "None"', name, -18) for name in ("MyType", "TargetType")]
    return [*types, _fixed("Name", "Name", -41, missing="?")]


_VIEWS: dict[str, Callable[[], list[Column]]] = {
    "server": _server,
    "claimed": _claimed,
    "state": _state,
    "gpus": _gpus,
    "schedd": lambda: _job_counts("Total"),
    "submitters": lambda: _job_counts(""),
    "collector": _collector,
    "any": _any,
}


def status_table(view: str, *, is_roomy: bool) -> Table:
    return Table(_slots(is_roomy) if view == "slots" else _VIEWS[view](), is_guarded=True)


def compact_table(view: str) -> Table:
    """It reads the ads that `slot_folding` makes."""
    machine = [
        _at_least(12 if view == "slots" else _LEAST_MACHINE, "Machine"),
        Column("OpSys", "Platform", None, _SHOW["PLATFORM"]),
        _number("NumDynamicSlots", "Slot", "%4d"),
        Column("SlotType", "s", None, _SHOW["SLOT_COUNT_TAG"], has_prefix=False),
    ]
    size = [
        _number("TotalSlotCpus", "Cpus", "%4d"),
        _number("TotalSlotGpus", "Gpus", "%4d"),
        _number("TotalSlotMemory / 1024.0", " TotalGb", "%8.2f"),
    ]
    use = [
        _number("TotalLoadAvg * 1.0 / TotalCpus", "CpuLoad", "%7.2f"),
        _fixed("ActivityCode", "ST", 2),
        _number("RecentJobStarts / 20.0", "Jobs/Min", "%8.2f", "_"),
    ]
    free = [_number("Cpus", "FreCpu", "%6d"), _number("Memory / 1024.0", " FreeGb ", "%8.2f")]
    speed = [_number("Mips", " Mips  ", "%7d", "-"), _number("KFlops", " KFlops  ", "%9d", "-")]
    further = {
        "slots": [*size, *free, *use, _number("LargestMemory / 1024.0", "MaxSlotGb", "%9.2f", "*")],
        "server": [*size, *speed, *use],
        "state": [*size, *use],
        "claimed": [Column("ChildRemoteUser", "Users", None, _SHOW["UNIQUE"])],
    }
    return Table(machine + further[view], is_guarded=True)


def narrow(table: Table, view: str) -> None:
    """Take from the columns of names what the line's width lacks."""
    columns = {column.source: column for column in table.columns if column.source in ("Name", "Machine")}
    if table.line_width is None or view not in _FIXED_WIDTHS:
        return
    lack = _FIXED_WIDTHS[view] + sum(column.width for column in columns.values()) - table.line_width
    for source, least in (("Machine", _LEAST_MACHINE), ("Name", _LEAST_NAME)) if lack > 0 else ():
        if column := columns.pop(source, None):
            width = max(least, column.width - (lack // 2 if columns else lack))
            lack -= column.width - width
            column.width, column.grows, column.cuts = width, False, False
