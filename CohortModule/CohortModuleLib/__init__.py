"""The Cohort Evaluation module."""
