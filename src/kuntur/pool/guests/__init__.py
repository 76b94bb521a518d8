"""The jobs of other pools that wait or run here. They compete for slots as this pool's do, but are not in its queue.

To a guest's *home*, this pool is a worker: it renews a lease there, and keeps each end until the home has stored it.
What is left of that lease goes to the real worker with every renewal here, so a guest never outlasts it.
"""

from kuntur.pool.guests.homes import Home
from kuntur.pool.guests.stays import Stay
from kuntur.pool.guests.whole import Guests

__all__ = ["Guests", "Home", "Stay"]
