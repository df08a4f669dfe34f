"""A generated patient for the demo and the tests."""
