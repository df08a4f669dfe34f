"""A generated patient for the demo and the tests."""

from surgical_planning.phantom.generate import Landmark, Phantom, temporal_bone

__all__ = ["Landmark", "Phantom", "temporal_bone"]
