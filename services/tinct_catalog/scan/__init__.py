"""Embedding and measuring a photo library, and storing the result."""
