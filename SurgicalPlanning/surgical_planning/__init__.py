"""Certified paths for drills, guidewires and needles. Millimetres, degrees and RAS throughout."""

__version__ = "0.1.0"
