"""Beyond one pool: flocking, the job router, and pilots."""
