"""Analysing a photo, fitting recipes to it and selecting among them."""
