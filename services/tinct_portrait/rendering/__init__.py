"""Applying a grade, a matte and a backdrop at full resolution."""
