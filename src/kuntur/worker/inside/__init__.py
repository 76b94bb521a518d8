"""What reaches into a running job, and out of one: ssh sessions, condor_chirp and the notes between MPI nodes."""
