"""What a worker tells the ssh server that it has started in a job."""

import msgspec


class Lobby(msgspec.Struct):
    prefix: list[str]
    """The site's wrapper and the container's command, which start every shell."""
    shells: list[str] | None
    """The user's choices, in order. None in a container, whose files the server cannot see."""
    environment: dict[str, str]
    variable_prefix: str
    """It takes a session's variables into the container, where they cannot steer the runtime."""
    slot: str
    scratch: str
    pid: int
    """Of the job's first process."""
    is_interactive: bool
    """The job's own process only holds the slot until its owner arrives."""
