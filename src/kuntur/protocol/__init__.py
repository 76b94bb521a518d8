"""The messages that roles and commands exchange, a module for each conversation."""
