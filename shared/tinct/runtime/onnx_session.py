"""Creates ONNX Runtime sessions that send no telemetry, leave idle cores alone and survive fork()."""

import ctypes
import os
import weakref
from pathlib import Path
from typing import Any

from tinct.runtime.telemetry_opt_out import disable_library_telemetry

_FATAL_SEVERITY = 4  # every lesser failure is also raised as an exception, which callers report in one line

_sessions: weakref.WeakSet[Any] = weakref.WeakSet()


def create_onnx_session(model: bytes | Path, thread_count: int) -> Any:
    """Return a CPU `onnxruntime.InferenceSession` for `model`, which runs each inference on `thread_count` threads."""
    disable_library_telemetry()
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # the only opt-out left if the host program initialised it before Tinct
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_SEVERITY
    options.intra_op_num_threads = thread_count
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # other stages run beside it
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)
    session._model_bytes = None  # a second copy of the weights, which only the fallback to another provider reads
    _sessions.add(session)
    return session


def _leak_inherited_sessions() -> None:
    """Keep a child process from destroying its parent's sessions, which would join threads that it does not have."""
    for session in _sessions:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))


os.register_at_fork(after_in_child=_leak_inherited_sessions)
