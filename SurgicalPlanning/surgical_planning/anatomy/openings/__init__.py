"""Lumina that are more than a union: closed at their ends, joined at valves, or within walls."""
