"""The steps that evaluations have taken. A loop over many ads reads it to cut its work into slices, with no clock."""

SLICE_STEPS = 40_000
"""About ten milliseconds."""


class Meter:
    __slots__ = ("steps",)

    def __init__(self) -> None:
        self.steps = 0

    def end_of_slice(self) -> int:
        return self.steps + SLICE_STEPS


METER = Meter()
