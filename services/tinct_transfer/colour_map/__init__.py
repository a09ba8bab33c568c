"""The colour map that a recipe defines. Every constant in this package is frozen by a recipe format."""
