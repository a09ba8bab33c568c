"""The process: environment, threads, JIT compilation and inference sessions."""
