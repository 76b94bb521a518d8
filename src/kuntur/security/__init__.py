"""Who is who, and who may do what: the pool's certificate authority, its tokens, and the ALLOW and DENY rules."""
