"""Folders, host names, domains, config files and the size of the machine."""

from kuntur.config.knob import Knob

_NOT_CONFIG = (
    r"^((\..*)|(.*\.pl)|(.*\.py)|(.*\.sh)|(.*~)|(#.*)"
    r"|(.*\.rpmsave)|(.*\.rpmnew)|(.*\.dpkg-old)|(.*\.dpkg-dist)|(.*\.cfsaved))$"
)

KNOBS = (
    Knob("LOCAL_DIR", "path", "/var/lib/kuntur", "Holds this machine's state. With no config, ~/.local/state/kuntur."),
    Knob("LOG", "path", "$(LOCAL_DIR)/log", "Holds the daemons' logs."),
    Knob("SPOOL", "path", "$(LOCAL_DIR)/spool", "Holds the queue, the history and spooled files."),
    Knob("EXECUTE", "path", "$(LOCAL_DIR)/execute", "Holds the scratch directories of running jobs."),
    Knob("RUN", "path", "$(LOCAL_DIR)/run", "Holds the daemons' sockets."),
    Knob("LOCK", "path", "$(LOCAL_DIR)/lock", "Holds lock files."),
    Knob("LOCAL_CONFIG_FILE", "list", None, "Further config files, or one command that ends in a bar."),
    Knob("LOCAL_CONFIG_DIR", "list", None, "Folders whose files are read as config, in order of name."),
    Knob("LOCAL_CONFIG_DIR_EXCLUDE_REGEXP", "string", _NOT_CONFIG, "Files of LOCAL_CONFIG_DIR to leave out."),
    Knob("REQUIRE_LOCAL_CONFIG_FILE", "boolean", "true", "Whether a missing LOCAL_CONFIG_FILE is an error."),
    Knob("USER_CONFIG_FILE", "path", "user_config", "A user's own config. A relative name is under ~/.condor."),
    Knob("AUTO_USE_<NAME>", "boolean", None, "If true, uses the template CATEGORY_Name after all files are read."),
    Knob("NETWORK_HOSTNAME", "string", None, "This machine's name, in place of the one that the system gives."),
    Knob("DEFAULT_DOMAIN_NAME", "string", None, "The domain added to this machine's name if that has none."),
    Knob("NO_DNS", "boolean", "false", "Whether to find this machine's name without asking DNS."),
    Knob("UID_DOMAIN", "string", "$(FULL_HOSTNAME)", "Machines with the same value have the same user accounts."),
    Knob("FILESYSTEM_DOMAIN", "string", "$(FULL_HOSTNAME)", "Machines with the same value see the same files."),
    Knob("NUM_CPUS", "integer", "$(DETECTED_CPUS_LIMIT)", "The cores that this machine offers."),
    Knob("DETECTED_CPUS_LIMIT", "integer", None, "The detected cores, less what an enclosing batch job withholds."),
    Knob("MEMORY", "integer", "$(DETECTED_MEMORY)", "The memory that this machine offers, in MiB."),
    Knob("COUNT_HYPERTHREAD_CPUS", "boolean", "true", "Whether each hardware thread counts as a core."),
)
