"""Parts from which the panels are built."""
