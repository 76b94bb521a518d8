"""The code of the Python API. Only what `kuntur` re-exports is public."""
