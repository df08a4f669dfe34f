"""Comparisons of planners over sets of problems."""
