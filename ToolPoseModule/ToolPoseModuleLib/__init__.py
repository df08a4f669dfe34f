"""The Instrument Tracking module. Only `panel` needs Qt."""
