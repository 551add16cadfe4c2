"""What to run: the settings table, and the experiment that flags, lesson keys and API keywords resolve to."""
