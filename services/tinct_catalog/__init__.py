"""Offline catalog building: scan photos, cluster them, and rank styles by the votes of each cluster."""
