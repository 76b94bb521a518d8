"""How condor_q, condor_status and condor_history turn ads into text."""
