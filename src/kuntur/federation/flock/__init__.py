"""The outpost that lets other pools run an access point's jobs. It keeps no state: both managers store theirs."""
