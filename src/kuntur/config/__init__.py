"""HTCondor's config language, and the tables of Kuntur's knobs."""

from kuntur.config.loader import load_config
from kuntur.config.settings import Config

__all__ = ["Config", "load_config"]
