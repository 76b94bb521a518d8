"""Kuntur, a high-throughput batch system that speaks HTCondor's languages."""
