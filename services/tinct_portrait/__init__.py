"""Headshots restyled from many exemplars (Song et al.)."""
