"""The public API, composed from the four backends."""
