"""The lines of a config or submit file, with continuations joined."""

# Only ASCII spaces count, as in HTCondor: a pasted no-break space stays, and is reported.
SPACES = " \t\f\v\r\n"


class Lines:
    """A cursor over one text. `line` is where the last line that it gave began, and `last_line` where it ended."""

    def __init__(self, text: str, file: str) -> None:
        self.file = file
        self.line = 0
        self.last_line = 0
        self._lines = text.removeprefix("\ufeff").split("\n")
        if not self._lines[-1]:
            self._lines.pop()

    def physical(self) -> str | None:
        """The next line as it is written, or None at the end."""
        if self.last_line == len(self._lines):
            return None
        self.line = self.last_line = self.last_line + 1
        return self._lines[self.line - 1]

    def logical(self) -> str | None:
        """The next line that is neither blank nor a comment, trimmed and with its continuations, or None at the end."""
        while (text := self.physical()) is not None:
            text = text.strip(SPACES)
            if text and text[0] != "#" and (text[-1] != "\\" or (text := self._continued(text))):
                return text
        return None

    def _continued(self, text: str) -> str:
        first = self.line
        pieces = [text[:-1]]
        while (following := self.physical()) is not None:
            following = following.strip(SPACES)
            if following.startswith("#"):
                # HTCondor keeps the last character of such a comment, which is how its backslash still continues.
                if following.endswith("\\"):
                    continue
                following = following[-1]
            pieces.append(following.removesuffix("\\"))
            if not following.endswith("\\"):
                break
        self.line = first
        return "".join(pieces)
