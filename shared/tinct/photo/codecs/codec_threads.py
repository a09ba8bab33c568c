"""Limits on the threads of the HEIC and AVIF codecs, which otherwise ignore the process's CPU limit."""

from tinct.runtime.environment import get_thread_count


def limit_decoder_threads() -> None:
    """Apply the thread count to files that are opened from now on. Both libraries have only a process-wide setting."""
    import pillow_heif
    from PIL import AvifImagePlugin

    thread_count = get_thread_count()
    AvifImagePlugin.DEFAULT_MAX_THREADS = thread_count
    pillow_heif.options.DECODE_THREADS = thread_count if thread_count > 1 else 0  # 0 decodes tiles on the caller's


def get_x265_thread_parameters() -> dict[str, str]:
    """Return the HEIC encoder's parameters for the thread count. The encoded bytes do not depend on them."""
    return {"x265:pools": str(get_thread_count()), "x265:frame-threads": "1"}
