"""The daemon that offers a machine's slots and runs jobs in them, through a keeper. It is HTCondor's STARTD."""
