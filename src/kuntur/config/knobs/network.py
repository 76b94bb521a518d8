"""The master, addresses, tokens, certificates and permissions."""

from kuntur.config.knob import Knob

_LEVELS = {
    "READ": "query the pool",
    "WRITE": "submit jobs and act on their own",
    "ADMINISTRATOR": "run administrators' commands",
    "CONFIG": "use condor_config_val -set at the CONFIG level",
    "DAEMON": "join as a daemon",
    "ADVERTISE_MASTER": "join as a master; by default, as for DAEMON",
    "ADVERTISE_SCHEDD": "join as an access point; by default, as for DAEMON",
    "ADVERTISE_STARTD": "join as a worker; by default, as for DAEMON",
}
_LOGS = {"MASTER": "master", "COLLECTOR": "manager", "SCHEDD": "access point", "STARTD": "worker"}

KNOBS = (
    Knob("DAEMON_LIST", "list", "MASTER", "The roles that this machine has. Unset, it has them all."),
    Knob("MASTER_NAME", "string", None, "This master's name, for -name. By default, the machine's."),
    Knob("CONDOR_IDS", "string", None, "The uid.gid of the manager of a shared pool."),
    Knob("MASTER_BACKOFF_CEILING", "integer", "60", "The longest wait, in seconds, to restart a failing daemon."),
    Knob("MASTER_CHECK_NEW_EXEC_INTERVAL", "integer", "20", "Seconds between looks for a new version; 0 for never."),
    Knob("MASTER_NEW_BINARY_DELAY", "integer", "10", "Seconds for which a new version must rest before it is used."),
    Knob("MASTER_NEW_BINARY_RESTART", "string", "GRACEFUL", "NEVER stays on the old version. Any other restarts."),
    Knob("SHUTDOWN_GRACEFUL_TIMEOUT", "integer", "1800", "Seconds after which a graceful shutdown becomes fast."),
    Knob("SHUTDOWN_FAST_TIMEOUT", "integer", "30", "Seconds after which a daemon that should stop fast is killed."),
    Knob("MAX_DEFAULT_LOG", "string", "10 MB", "The size at which a daemon's log moves to NAME.old; 0 for never."),
    Knob("ALL_DEBUG", "list", None, "With D_FULLDEBUG or D_ALL, every daemon logs more."),
    *(Knob(f"{name}_DEBUG", "list", None, f"With D_FULLDEBUG, the {who} logs more.") for name, who in _LOGS.items()),
    Knob("CONDOR_HOST", "list", None, "The manager's machine. With none, the manager takes a free loopback port."),
    Knob("COLLECTOR_HOST", "list", "$(CONDOR_HOST)", "The manager's host:port. Several are tried in turn."),
    Knob("COLLECTOR_PORT", "integer", "9618", "The manager's port, where COLLECTOR_HOST has none."),
    Knob("NETWORK_INTERFACE", "list", "*", "The address or device to listen on. A pattern may have *."),
    Knob("BIND_ALL_INTERFACES", "boolean", "true", "Set to true, every interface is listened on; to false, one."),
    Knob("TCP_FORWARDING_HOST", "string", None, "The address that workers dial to reach this access point."),
    Knob("TRUST_DOMAIN", "string", "$(UID_DOMAIN)", "The issuer that this pool's tokens name."),
    Knob("SEC_PASSWORD_DIRECTORY", "path", "$(SPOOL)/keys", "Holds the pool's keys and its record of tokens."),
    Knob("SEC_TOKEN_SYSTEM_DIRECTORY", "path", "/etc/condor/tokens.d", "Holds this machine's tokens."),
    Knob("SEC_TOKEN_DIRECTORY", "path", None, "Holds a user's tokens. By default, ~/.condor/tokens.d."),
    Knob("SEC_TOKEN_REVOCATION_EXPR", "expression", None, "Revokes tokens by their claims: jti, sub, iat, kind."),
    Knob("SEC_TOKEN_MAX_AGE", "integer", "-1", "Seconds after its issue at which any token lapses; -1 for never."),
    Knob("SEC_ISSUED_TOKEN_EXPIRATION", "integer", "-1", "The longest life of a new token, in seconds; -1 for any."),
    Knob("SEC_DEFAULT_AUTHENTICATION", "string", None, "With REQUIRED, even reading over the network needs a token."),
    Knob("SEC_READ_AUTHENTICATION", "string", None, "The same. It takes the place of SEC_DEFAULT_AUTHENTICATION."),
    Knob("SERVER_CERTIFICATE_LIFETIME", "integer", "2592000", "Seconds that a server's certificate lasts."),
    Knob("AUTH_SSL_SERVER_CERTFILE", "path", None, "The site's own certificate chain for the manager."),
    Knob("AUTH_SSL_SERVER_KEYFILE", "path", None, "The key of that certificate."),
    Knob("AUTH_SSL_CLIENT_CAFILE", "path", None, "The authorities that vouch for a site's own certificate."),
    Knob("AUTH_SSL_CLIENT_CADIR", "path", None, "A folder of such authorities, in OpenSSL's hashed form."),
    *(Knob(f"ALLOW_{level}", "list", None, f"Who may {what}.") for level, what in _LEVELS.items()),
    *(Knob(f"DENY_{level}", "list", None, f"Who may not {what}.") for level, what in _LEVELS.items()),
    *(
        Knob(f"{verb}_<LEVEL>_{name}", "list", None, f"For the {_LOGS[name]}, in place of {verb}_<LEVEL>.")
        for verb in ("ALLOW", "DENY")
        for name in ("MASTER", "COLLECTOR", "SCHEDD")
    ),
)
