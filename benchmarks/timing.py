"""Interleaved timing of several functions in one run."""

import statistics
import time


def time_interleaved(*functions, rounds):
    """Return each function's median duration in seconds, over `rounds` calls after one warm-up call.

    Calls are made round-robin, so that drift in CPU speed affects every function equally.
    """
    durations_by_function = [[] for _ in functions]
    for _ in range(rounds + 1):
        for function, durations in zip(functions, durations_by_function, strict=True):
            start_time = time.perf_counter()
            function()
            durations.append(time.perf_counter() - start_time)
    return [statistics.median(durations[1:]) for durations in durations_by_function]
