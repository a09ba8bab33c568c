"""Building, storing and looking up collections."""
