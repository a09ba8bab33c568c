"""Disables the usage telemetry of third-party libraries."""

import os


def disable_library_telemetry() -> None:
    """Set the opt-out variables for this process and its children. Each library reads its variable when it loads."""
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")
