"""What `use` can name in a submit file."""

from __future__ import annotations

from kuntur.config import Config
from kuntur.config.syntax import template_of

_STRICT = "SubmitWarnEmptyMatches = {0}\nSubmitFailEmptyMatches = {0}\nSubmitWarnDuplicateMatches = {0}"
_STRICTNESS = {"": "", "false": _STRICT.format(False), "true": _STRICT.format(True), "harsh": _STRICT.format(True)}


def submit_template(config: Config, category: str, name: str) -> str | None:
    """The text of a template, or None. An empty `name` asks whether the category exists."""
    if category == "strict":
        return _STRICTNESS.get(name)
    if category != "template":
        return None
    if not name:
        return ""
    if name not in map(str.lower, config.words("SUBMIT_TEMPLATE_NAMES")):
        return None
    # The site's macros are filled in now; the rest are the submit file's.
    parts = template_of(config.raw(f"SUBMIT_TEMPLATE_{name}") or "").parts
    return "".join(
        part if isinstance(part, str) else config.expand(part.text) if config.is_set(part.name) else part.text
        for part in parts
    )
