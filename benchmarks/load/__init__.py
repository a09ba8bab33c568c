"""Load on real server processes, all on loopback."""
