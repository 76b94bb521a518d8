"""kuntur mpirun. It is the program of every node of a job, so nothing ever logs in anywhere.

Node 0 runs MPI's own launcher, and passes the daemon commands that this would have run over ssh to one node of each
machine. For a rank the daemon starts only a stand-in, and the node that owns the rank starts the real process on the
stand-in's streams. So the ranks of a machine share memory, while each is in its own slot's confinement.
"""
