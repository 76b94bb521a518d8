"""The manager's durable state."""
