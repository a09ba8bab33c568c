"""Detecting, aligning and measuring faces."""
