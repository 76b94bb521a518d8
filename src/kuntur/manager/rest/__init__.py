"""The HTTP API: JSON in and out, and every request answered as the commands are."""
