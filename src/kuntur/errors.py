"""What Kuntur tells a person: errors that stop it, and findings that do not."""


class KunturError(Exception):
    """A failure that a person can act on. Commands print its text, with no traceback."""


class Finding:
    """A mistake in a file: where it is, what is wrong, and what to write instead."""

    __slots__ = ("file", "line", "problem", "remedy")

    def __init__(self, file: str, line: int, problem: str, remedy: str) -> None:
        self.file = file
        self.line = line
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        place = f"{self.file}, line {self.line}" if self.line else self.file
        return f"{place}: {self.problem} {self.remedy}"

    def __repr__(self) -> str:
        return f"<Finding {self}>"


class InputError(KunturError):
    """A mistake in a file that leaves no way to go on."""

    def __init__(self, file: str, line: int, problem: str, remedy: str) -> None:
        self.finding = Finding(file, line, problem, remedy)
        super().__init__(str(self.finding))
