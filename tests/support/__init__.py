"""Images, servers and load that tests and benchmarks share."""
