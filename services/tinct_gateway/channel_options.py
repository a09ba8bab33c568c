"""The gRPC options with which a backend's channel stops using a replica that freezes or fails."""

import json
from typing import Any

from tinct.rpc.service_proxy import BACKEND_KEEPALIVE_MS

ROUND_ROBIN: dict[str, Any] = {"round_robin": {}}
# gRPC counts every status but OK as a failure, client errors too. So only a replica that fails nearly every call is
# ejected, and never the last one.
OUTLIER_DETECTION = {
    "interval": "1s",
    "baseEjectionTime": "5s",  # multiplied by the number of consecutive ejections
    "maxEjectionTime": "30s",
    "maxEjectionPercent": 34,  # tested before each ejection, so one of two or two of four replicas
    "failurePercentageEjection": {"threshold": 90, "enforcementPercentage": 100, "minimumHosts": 2, "requestVolume": 3},
    "childPolicy": [ROUND_ROBIN],
}
HANDSHAKE_ALLOWANCE_MS = 500  # added to the ping timeout for the round trips of TCP and TLS


def build_failover_options(ping_timeout_seconds: float, *, ejects_outliers: bool) -> dict[str, Any]:
    """Return the options that override the default ones. They have no retry policy, because `Route` retries."""
    ping_timeout_ms = round(ping_timeout_seconds * 1000)
    policy = {"outlier_detection_experimental": OUTLIER_DETECTION} if ejects_outliers else ROUND_ROBIN
    return {
        "grpc.service_config": json.dumps({"loadBalancingConfig": [policy]}),
        "grpc.keepalive_time_ms": BACKEND_KEEPALIVE_MS,
        "grpc.keepalive_timeout_ms": ping_timeout_ms,
        "grpc.http2.ping_timeout_ms": ping_timeout_ms,
        "grpc.min_reconnect_backoff_ms": ping_timeout_ms
        + HANDSHAKE_ALLOWANCE_MS,  # the timeout of a connection attempt
    }
