"""The dashboard and the metrics. The libraries that render them are imported at their first use."""
