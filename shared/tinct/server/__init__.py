"""Serving a service class over gRPC. This file imports nothing, because the embedded client uses some modules."""
