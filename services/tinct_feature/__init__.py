"""Embeddings that describe what is in a photo."""
