"""The sections of the panel, which show a case and hold no decisions."""
