"""Knobs that `kuntur check` passes, though no table in `knobs/` has them. A daemon logs each one that a site sets.

A row of a real table overrides a name here.
"""

ACCEPTED = {
    "expression": """
        DEFRAG_CANCEL_REQUIREMENTS DEFRAG_DRAINING_START_EXPR
        ParallelSchedulingGroup
    """,
    "boolean": """
        TRUST_UID_DOMAIN USE_SHARED_PORT COLLECTOR_USES_SHARED_PORT ENABLE_CEDAR_GATEWAY
    """,
    "number": """
        SHARED_PORT_PORT DEFRAG_INTERVAL DEFRAG_UPDATE_INTERVAL
    """,
    "string": """
        COLLECTOR_NAME SHARED_PORT_ARGS DEFRAG_DRAINING_SCHEDULE DEFRAG_SCHEDULE STARTD_CLASSAD_USER_MAP_NAMES
        SHARED_PORT_MAX_WORKERS AUTO_INCLUDE_SHARED_PORT_IN_DAEMON_LIST SHARED_PORT_DEFAULT_ID
    """,
}
