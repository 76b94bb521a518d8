"""The parent of a machine's jobs. It outlives its worker and imports only the standard library.

Where a job has to fork the whole of this process, each import here makes every start slower.
"""
