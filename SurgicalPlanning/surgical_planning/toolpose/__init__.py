"""Instruments in video: whether each is there, and where its joints are."""
