"""All five services in the caller's process."""

from tinct_embedded.client_factory import connect

__all__ = ["connect"]
