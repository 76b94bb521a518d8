"""A workload, run through the manager's real core on a virtual clock, to try a policy before it goes live."""
