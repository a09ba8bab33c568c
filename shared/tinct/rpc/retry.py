"""The retry policy for calls that a busy or starting server rejects."""

import math
from collections.abc import Callable

import tenacity

from tinct.errors import Reason, TinctError


def create_retry_policy(
    reason: Reason,
    *,
    initial_delay_seconds: float,
    max_delay_seconds: float,
    timeout_seconds: float = math.inf,
    before_sleep: Callable[[tenacity.RetryCallState], None] | None = None,
) -> tenacity.Retrying:
    """Return a callable `policy(function, *arguments)` that retries a `TinctError` of `reason`.

    The delay doubles from `initial_delay_seconds` to `max_delay_seconds`, plus a random jitter of up to
    `initial_delay_seconds`. The last error is raised when the next attempt would start after `timeout_seconds`.
    """
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: isinstance(error, TinctError) and error.reason == reason),
        wait=tenacity.wait_exponential(initial_delay_seconds, max_delay_seconds)
        + tenacity.wait_random(0, initial_delay_seconds),
        stop=tenacity.stop_before_delay(timeout_seconds),
        before_sleep=before_sleep,
        reraise=True,
    )
