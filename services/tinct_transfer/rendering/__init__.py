"""Baking a recipe into a 3D LUT and applying it to pixels, with bounded memory."""
