"""How a program calls a pool."""
