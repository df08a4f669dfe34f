"""The sections of the panel, which display the logic and decide nothing."""
