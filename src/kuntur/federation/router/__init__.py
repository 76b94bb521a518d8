"""The job router: an outpost that runs jobs in Slurm and in other pools, along routes or in the grid universe."""
