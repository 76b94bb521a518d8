"""Runs jobs under Docker or Podman."""
