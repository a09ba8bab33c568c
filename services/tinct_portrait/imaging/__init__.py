"""Filters and coordinate transforms."""
