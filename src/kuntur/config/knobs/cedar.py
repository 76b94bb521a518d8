"""The gateway for HTCondor's own clients."""

from kuntur.config.knob import Knob

KNOBS = (
    Knob("ENABLE_CEDAR_GATEWAY", "boolean", "false", "Let HTCondor's own clients and bindings call this access point."),
    Knob("FS_LOCAL_DIR", "path", "/tmp", "Where a client of the gateway makes a folder, to prove who it is."),
    Knob("SCHEDD_ADDRESS_FILE", "path", "$(SPOOL)/.schedd_address", "Where the gateway says that the schedd is."),
    Knob("SCHEDD_SUPER_ADDRESS_FILE", "path", "$(SPOOL)/.schedd_address.super", "The same, for root's clients."),
    Knob("SCHEDD_DAEMON_AD_FILE", "path", "$(SPOOL)/.schedd_classad", "The same as an ad, which clients read first."),
    Knob("COLLECTOR_ADDRESS_FILE", "path", "$(LOG)/.collector_address", "Where the gateway says the collector is."),
    Knob("COLLECTOR_SUPER_ADDRESS_FILE", "path", "$(LOG)/.collector_address.super", "The same, for root's clients."),
    Knob("MASTER_ADDRESS_FILE", "path", "$(LOG)/.master_address", "Where the gateway says that the master is."),
    Knob("STARTD_ADDRESS_FILE", "path", "$(LOG)/.startd_address", "Where the gateway says that the startd is."),
)
