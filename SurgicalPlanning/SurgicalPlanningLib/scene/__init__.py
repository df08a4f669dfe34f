"""MRML nodes to plain values and back, without Qt."""
