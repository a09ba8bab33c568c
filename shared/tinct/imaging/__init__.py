"""Colour conversion, style statistics and face detection."""
