"""The core that models the slots of a machine. The manager and the worker each keep a copy."""
