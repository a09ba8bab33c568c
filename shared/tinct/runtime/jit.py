"""numba decorators for pixel loops, and their disk cache."""

import fcntl
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from tinct.runtime.jit_cache_key import compute_kernel_digest

# Reordering and reciprocals let loops vectorise; no kernel is given a NaN.
# Without forced inlining, a kernel that calls another rounds differently in the process that compiled it.
_OPTIONS = {"nogil": True, "fastmath": True, "forceinline": True, "error_model": "numpy"}


class _KeyedCacheFile(IndexDataCacheFile):  # type: ignore[misc]
    """Stores each key with its machine code.

    numba reuses data file names and writes the index first. After an interrupted save, or during one, the index
    therefore maps the new key to old code.
    """

    def save(self, key: Any, data: Any) -> None:
        super().save(key, (key, data))

    def load(self, key: Any) -> Any:
        entry = super().load(key)
        return entry[1] if entry and entry[0] == key else None


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """numba's disk cache, with overrides that depend on its internals, so pyproject.toml pins its release."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _KeyedCacheFile(
            self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """Cover the constants and callees from other files, which numba's own key omits."""
        return signature, codegen.magic_tuple(), compute_kernel_digest(self._py_func, _OPTIONS)

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load machine code without importing the compiler, whose import is 20% of a command's run time."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Hold a file lock, or two processes that compile different signatures write the same data file."""
        self._impl.locator.ensure_cache_path()
        with (Path(self.cache_path) / "kernels.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            super().save_overload(signature, compiled)


def compile_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def compile_inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a small function into the kernels that call it."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def _create_bit_cast(source_type: Any, target_type: Any) -> Any:
    def generate_code(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(target_type))

    return intrinsic(lambda _context, value: (target_type(source_type), generate_code))


cast_float_to_bits: Callable[[np.float32], np.int32] = _create_bit_cast(numba.float32, numba.int32)
cast_bits_to_float: Callable[[np.int32], np.float32] = _create_bit_cast(numba.int32, numba.float32)
