"""Pilots: `kuntur pilots` sends workers to other batch systems, and `kuntur worker` is what runs there."""
