"""One row of a knob table."""

TYPES = ("string", "path", "list", "integer", "number", "boolean", "expression")


class Knob:
    """A setting that Kuntur honours.

    `default` is config text, so it may name other macros. A family of knobs has a word in angle brackets where its
    members differ, as in `SLOT_TYPE_<N>`; a family's default is documentation only.
    """

    __slots__ = ("default", "help", "name", "type")

    def __init__(self, name: str, type: str, default: str | None, help: str) -> None:
        if type not in TYPES:
            raise ValueError(f"The knob {name} has the type {type!r}, which is not one of {', '.join(TYPES)}.")
        self.name = name
        self.type = type
        self.default = default
        self.help = help
