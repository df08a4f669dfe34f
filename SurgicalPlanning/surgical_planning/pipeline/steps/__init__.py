"""The shipped kinds of step. Each one's docstring is its help in Slicer."""
