"""Separating people from the background."""
