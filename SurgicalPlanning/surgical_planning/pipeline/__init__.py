"""A case as a graph of named steps, of which only those whose inputs changed run again."""
