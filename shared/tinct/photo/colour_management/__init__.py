"""Converting a file's colour space to sRGB, or keeping it."""
