"""Fetches the text that an `include` line names: a file, or what a command prints."""

import os

from kuntur.config.macros import Expander
from kuntur.config.syntax import MacroError
from kuntur.config.text import decode_text, read_text

MAX_INCLUDED_BYTES = 16 * 2**20
COMMAND_SECONDS = 60


class _CommandFailed(OSError):
    def __init__(self, status: int, output: str) -> None:
        super().__init__(f"it ended with status {status}")
        self.output = output


class Include:
    """`include [ifexist] [command [into FILE]] : TARGET`, with its macros expanded."""

    def __init__(self, options: list[str], target: str, expander: Expander) -> None:
        self._expander = expander
        self.trouble = ""
        words = [word.lower() for word in options]
        self.is_optional = words[:1] in (["ifexist"], ["ifexists"])
        words = words[self.is_optional :]
        has_cache = len(words) == 3 and words[1] == "into"
        if words and (words[0] not in ("command", "output") or not (len(words) == 1 or has_cache)):
            raise MacroError(
                f"'include {' '.join(options)[:80]}' is not a form of include.",
                "Write 'include [ifexist] : FILE' or 'include [ifexist] command [into FILE] : COMMAND'.",
            )
        target = expander.expand(target).strip()
        self.is_command = bool(words) or target.endswith("|")
        self.target = target.rstrip("| \t") if self.is_command else target
        self.cache = os.path.join(expander.cwd, expander.expand(options[-1])) if has_cache else ""

    @property
    def runs_command(self) -> bool:
        return self.is_command and not (self.cache and os.path.exists(self.cache))

    def fetch(self) -> tuple[str, str] | None:
        """The text and the name of its source, or None for an optional source that is missing."""
        try:
            if self.runs_command:
                return self._output(), self.cache or f"{self.target} |"
            path = self.cache or os.path.join(self._expander.cwd, self.target)
            return read_text(path, MAX_INCLUDED_BYTES), path
        except OSError as error:
            if isinstance(error, _CommandFailed) and not self.cache:
                # HTCondor goes on with what it printed, so configs that work there rely on that.
                self.trouble = "" if self.is_optional else f"'{self.target[:200]}' was included, though {error}."
                return error.output, f"{self.target} |"
            if self.is_optional:
                return None
            verb = "run" if self.runs_command else "read"
            raise MacroError(
                f"Cannot {verb} '{self.target[:200]}': {error.strerror or error}.",
                "Correct it, or write 'include ifexist' if it may be missing.",
            ) from None

    def _output(self) -> str:
        text = run_for_text(self.target, self._expander)
        if self.cache:
            # Another command may be reading its config at this moment, and must not see half of it.
            draft = f"{self.cache}.{os.getpid()}"
            with open(draft, "x", encoding="utf-8") as file:
                file.write(text)
            os.replace(draft, self.cache)
        return text


def run_for_text(command: str, expander: Expander) -> str:
    """What a command prints. No shell is involved. Raises OSError if it fails."""
    import shlex
    import subprocess
    import threading

    try:
        argv = shlex.split(command) or [""]
    except ValueError:
        raise OSError("a quote is not closed") from None
    with subprocess.Popen(
        argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, env=expander.environ, cwd=expander.cwd or None
    ) as process:
        assert process.stdout
        timer = threading.Timer(COMMAND_SECONDS, process.kill)
        timer.start()
        output = process.stdout.read(MAX_INCLUDED_BYTES + 1)
        process.stdout.close()
        status = process.wait()
        is_late = timer.finished.is_set()
        timer.cancel()
    if is_late or len(output) > MAX_INCLUDED_BYTES:
        raise OSError(f"it passed the limit of {COMMAND_SECONDS} seconds or {MAX_INCLUDED_BYTES >> 20} MB of output")
    text = decode_text(output, f"{command} |")
    if status:
        raise _CommandFailed(status, text)
    return text
