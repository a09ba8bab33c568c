"""Format-specific parsing, decoding and encoding."""
