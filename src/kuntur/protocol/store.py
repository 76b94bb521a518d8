"""What an administrator's commands ask about the store."""

from kuntur.protocol.message import Done, Request


class TouchStore(Request[Done]):
    """Makes the manager commit, and so notice at once that a backup has been restored under it."""
