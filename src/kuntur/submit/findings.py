"""The advice that one description has earned."""

from kuntur.errors import Finding


class Findings:
    """Keeps one finding for each line and remedy, however many jobs repeat the mistake."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, int, str], Finding] = {}

    def add(self, file: str, line: int, problem: str, remedy: str) -> None:
        self.keep(Finding(file, line, problem, remedy))

    def keep(self, finding: Finding) -> None:
        self._found.setdefault((finding.file, finding.line, finding.remedy), finding)

    def in_order(self) -> list[Finding]:
        return sorted(self._found.values(), key=lambda finding: (finding.file, finding.line))
