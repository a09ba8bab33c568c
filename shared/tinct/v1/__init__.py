"""The generated messages and stubs of the `tinct.v1` API; `make stubs` writes them."""
