"""The Python clients. `operations` defines each method once, and the two clients differ only in how they send it."""

from tinct.client.asynchronous import AsyncClient
from tinct.client.blocking import Client

__all__ = ["AsyncClient", "Client"]
