"""Settings made on a running machine with condor_config_val."""

from kuntur.config.knob import Knob

KNOBS = (
    Knob("ENABLE_PERSISTENT_CONFIG", "boolean", "false", "Whether -set and -unset work, and their settings are read."),
    Knob("ENABLE_RUNTIME_CONFIG", "boolean", "false", "Whether -rset and -runset work."),
    Knob("PERSISTENT_CONFIG_DIR", "path", None, "Holds the settings made with -set."),
    Knob("RUNTIME_CONFIG_ADMIN", "list", None, "The names set with -set. It is kept in PERSISTENT_CONFIG_DIR."),
    Knob(
        "SETTABLE_ATTRS_<LEVEL>", "list", None, "The names that someone with that permission may set; * is a wildcard."
    ),
    Knob("<SUBSYS>_SETTABLE_ATTRS_<LEVEL>", "list", None, "The same, for one daemon."),
)
