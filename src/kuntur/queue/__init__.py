"""The core that holds the jobs and moves them from state to state."""
