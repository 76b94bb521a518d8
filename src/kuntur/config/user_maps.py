"""The maps that `userMap()` reads."""

from kuntur.classad.usermaps import set_user_maps
from kuntur.config import Config
from kuntur.config.text import read_text

_LISTS = tuple(f"{whose}CLASSAD_USER_MAP_NAMES" for whose in ("", "SCHEDD_", "NEGOTIATOR_", "JOB_ROUTER_"))
_RULES = ("JOB_TRANSFORM_", "SUBMIT_REQUIREMENT_", "SYSTEM_PERIODIC_")


def load_user_maps(config: Config) -> None:
    maps = {}
    for view in (config, config.for_subsystem("SCHEDD")):
        for name in (name for knob in _LISTS for name in view.words(knob)):
            path = view.path(f"CLASSAD_USER_MAPFILE_{name}")
            try:
                maps[name] = read_text(path) if path else view.string(f"CLASSAD_USER_MAPDATA_{name}")
            except OSError as error:
                problem, remedy = f"{path} cannot be read: {error.strerror}.", "Let the manager's account read it."
                raise view.mistake(f"CLASSAD_USER_MAPFILE_{name}", problem, remedy) from None
    set_user_maps(maps)


def maps_in_rules(config: Config) -> list[str]:
    """Those that an access point's config defines, and that its rules for jobs name."""
    maps = [name for knob in _LISTS for name in config.words(knob)]
    knobs = [knob for knob in config.names() if knob.upper().startswith(_RULES)] if maps else []
    rules = " ".join(config.raw(knob) or "" for knob in knobs).lower()
    return [name for name in maps if f'"{name.lower()}"' in rules or f'"{name.lower()}.' in rules]
