"""The parent of a machine's jobs. It outlives its worker and imports only the standard library.

Every job is forked from this process, so each import here makes every start slower.
"""
