"""The reasons for the scheduler's decisions, in plain words, from the code and records that made them."""
