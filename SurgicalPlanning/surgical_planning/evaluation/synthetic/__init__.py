"""Synthetic anatomies (thesis, section 3.2): real atlases, varied along their shape models."""
