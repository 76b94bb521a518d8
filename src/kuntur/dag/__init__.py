"""Workflows: the DAG language, and the job that runs a DAG."""
