"""From joints in an image to a pose in space."""
