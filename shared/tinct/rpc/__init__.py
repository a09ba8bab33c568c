"""The gRPC code that clients and servers share."""
