"""CT simulated from a label map, with tissues and a scanner drawn at random."""
