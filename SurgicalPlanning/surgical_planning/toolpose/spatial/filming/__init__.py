"""Rendered video with known poses: of a drill in an ear, and of a checkerboard."""
