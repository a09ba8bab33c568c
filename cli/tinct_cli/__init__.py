"""The `tinct` command."""
