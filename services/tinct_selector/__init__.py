"""Content-aware selection of styles (Lee et al., section 5.3)."""
