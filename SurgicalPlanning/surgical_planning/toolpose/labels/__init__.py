"""Labelled frames and their files."""
