"""The master: it starts a machine's daemons, keeps them running, and carries out administrators' commands."""
