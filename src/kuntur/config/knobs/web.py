"""The knobs of the dashboard and the metrics."""

from kuntur.config.knob import Knob

KNOBS = (
    Knob("ENABLE_DASHBOARD", "boolean", "true", "Whether the manager serves the dashboard, and keeps its samples."),
    Knob("DASHBOARD_URL", "string", None, "Where browsers reach the dashboard, if not at the manager's own address."),
    Knob("DASHBOARD_LINK_LIFETIME", "integer", "300", "Seconds for which a sign-in link waits to be used."),
    Knob("DASHBOARD_SESSION_LIFETIME", "integer", "43200", "Seconds for which a browser stays signed in."),
    Knob("METRICS_MAX_NAMES", "integer", "50", "How many submitters, and how many groups, have series of their own."),
)
