"""What the Slicer modules share. Only `widgets` needs Qt, and only `jobs` needs the planner."""
