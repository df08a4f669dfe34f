"""Procedure presets, and the problems that they propose on an anatomy."""
