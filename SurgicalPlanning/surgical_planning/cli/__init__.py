"""The `surgplan` command."""
