"""Reading, filtering and serialising EXIF, XMP, IPTC and PNG text."""
