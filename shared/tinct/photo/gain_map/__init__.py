"""HDR gain maps: finding one in a file, editing it, and attaching it to a JPEG result."""
