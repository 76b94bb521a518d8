"""Imports that a daemon makes ahead of need."""

import importlib
import os
import pkgutil

_VARIABLE = "SSL_CERT_FILE"


def import_packages(*names: str) -> None:
    """Every module in them."""
    for name in names:
        for module in pkgutil.walk_packages(importlib.import_module(name).__path__, f"{name}."):
            importlib.import_module(module.name)


def import_aiohttp() -> None:
    """aiohttp parses the system's bundle of authorities twice as it is imported, which is a third of that time.

    A daemon has no use for the result: each of its connections must be given a context from `kuntur.security.tls`.
    """
    before = os.environ.get(_VARIABLE)
    os.environ[_VARIABLE] = os.devnull
    try:
        importlib.import_module("aiohttp")
    finally:
        if before is None:
            del os.environ[_VARIABLE]
        else:
            os.environ[_VARIABLE] = before
