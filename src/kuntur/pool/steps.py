"""Work that yields between its steps, so that the manager can do many alike in lockstep."""

from collections.abc import Iterator

Steps = Iterator[None]


def finish(steps: Steps) -> None:
    for _ in steps:
        pass
