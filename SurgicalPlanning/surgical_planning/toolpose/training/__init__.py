"""Teaching a detector from labelled frames."""
