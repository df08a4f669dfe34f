"""Running a study over many cases, and reporting it."""
