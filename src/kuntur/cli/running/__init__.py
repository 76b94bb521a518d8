"""What `kuntur run` shows while its jobs run, and when they have ended."""
