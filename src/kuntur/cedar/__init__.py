"""The gateway that answers CEDAR, HTCondor's wire protocol, by calling the pool as whoever has dialled it."""
