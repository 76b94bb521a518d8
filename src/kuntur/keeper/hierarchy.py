"""Finding and preparing the cgroup under which this keeper puts its jobs."""

import errno
import os

from kuntur.keeper import kernel

_V1_REQUIRED = {"cpuacct", "freezer", "memory"}
_V1_CONTROLLERS = _V1_REQUIRED | {"cpu", "pids"}
_V2_CONTROLLERS = ("cpu", "memory", "pids")
_LEAF = "daemons"
"""Where the pool's own processes go on v2, which allows none in a cgroup that shares out resources."""


def prepare(base: str) -> tuple[int, dict[str, str]]:
    """The cgroup version, and the folder of `base` for each controller. Raises OSError if it cannot be used."""
    places = _own_places()
    if places.keys() >= _V1_REQUIRED:
        folders = {name: _resolve(*places[name], base) for name in _V1_CONTROLLERS & places.keys()}
        for folder in folders.values():
            _make_writable(folder)
        return 1, folders
    if "" not in places:
        raise OSError(errno.ENOENT, "no cgroup file system is mounted")
    top, own = places[""]
    own = own.removesuffix(f"/{_LEAF}")
    folder = _resolve(top, own, base)
    _make_writable(folder)
    # Moving a process takes the right to write where its two cgroups meet.
    _require_writable(os.path.commonpath([own, folder]) + "/cgroup.procs")
    _hand_down(top, folder, own)
    enabled = kernel.read(folder + "/cgroup.subtree_control").decode().split()
    return 2, dict.fromkeys(["freezer", *(name for name in _V2_CONTROLLERS if name in enabled)], folder)


def _own_places() -> dict[str, tuple[str, str]]:
    """For each controller, and "" for v2: where it is mounted, and the folder of this process."""
    own = {}
    for line in os.fsdecode(kernel.read("/proc/self/cgroup")).splitlines():
        _, controllers, path = line.split(":", 2)
        own.update(dict.fromkeys(controllers.split(","), path))
    places: dict[str, tuple[str, str]] = {}
    for line in os.fsdecode(kernel.read("/proc/self/mountinfo")).splitlines():
        fields = line.split(" ")
        root, mounted, kind, options = fields[3].rstrip("/"), fields[4], fields[-3], fields[-1]
        for name in {"cgroup": options.split(","), "cgroup2": [""]}.get(kind, []):
            if name in own and (own[name] + "/").startswith(root + "/"):
                places[name] = mounted, os.path.normpath(mounted + own[name].removeprefix(root))
    return places


def _resolve(top: str, own: str, base: str) -> str:
    return os.path.normpath(top + base if base.startswith("/") else f"{own}/{base}")


def _make_writable(folder: str) -> None:
    os.makedirs(folder, exist_ok=True)
    _require_writable(folder)


def _require_writable(path: str) -> None:
    if not os.access(path, os.W_OK):
        raise OSError(errno.EACCES, os.strerror(errno.EACCES), path)


def _hand_down(top: str, folder: str, own: str) -> None:
    """Enable the controllers in each cgroup from `top` down to `folder`, as far as this account may."""
    if folder != top:
        _hand_down(top, os.path.dirname(folder), own)
    offered = kernel.read(folder + "/cgroup.controllers").decode().split()
    enabled = kernel.read(switches := folder + "/cgroup.subtree_control").decode().split()
    wanted = " ".join(f"+{name}" for name in _V2_CONTROLLERS if name in offered and name not in enabled)
    if not wanted or not os.access(switches, os.W_OK):
        return
    # Only the root cgroup, which has no cgroup.type, may hold processes and share out resources too.
    if folder == own and os.path.exists(folder + "/cgroup.type"):
        _move_to_leaf(folder)
    kernel.write(switches, wanted)


def _move_to_leaf(folder: str) -> None:
    os.makedirs(f"{folder}/{_LEAF}", exist_ok=True)
    for _ in range(20):  # They may be forking.
        if not (pids := kernel.read(folder + "/cgroup.procs").split()):
            return
        for pid in pids:
            try:
                kernel.write(f"{folder}/{_LEAF}/cgroup.procs", int(pid))
            except ProcessLookupError:
                continue
