"""Vectors, curves and rigid motions. Lengths are millimetres; angles here are radians."""
