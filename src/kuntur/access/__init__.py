"""The access point: it knows who calls, writes event logs and serves files."""
