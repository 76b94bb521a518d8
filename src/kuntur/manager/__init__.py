"""The manager: the shell that feeds the pool's core, commits its changes and sends its orders."""
