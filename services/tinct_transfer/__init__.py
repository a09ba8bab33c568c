"""Colour and tone transfer (Lee et al., section 4)."""
