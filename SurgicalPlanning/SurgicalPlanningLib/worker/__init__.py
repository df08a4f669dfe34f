"""The process that does all long work, and the ways to talk to it."""
