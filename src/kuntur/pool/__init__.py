"""The manager's core: the queue, the scheduler and the workers, joined. Events go in; changes and orders come out."""
