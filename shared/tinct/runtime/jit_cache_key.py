"""The cache key of a kernel: a digest of all the code and values that numba compiles into it."""

import enum
import hashlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.serialize import dumps
from numba.core.typing.templates import builtin_registry
from numba.extending import is_jitted

# The code and constants of these packages are identified by name and version, and are not traversed.
_VERSIONED_PACKAGES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}
_VERSIONS = sys.version_info[:2], llvmlite.__version__, numba.__version__, np.__version__
_CODEGEN_SETTINGS = "BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE"


def compute_kernel_digest(function: Any, options: dict[str, Any]) -> str:
    """Return the SHA-256 of `function`, of its compiler `options`, and of every value that it references, transitively.

    numba freezes globals, module attributes, closure cells and default arguments into machine code. The digest covers
    the loaded objects, not their files, so it depends on neither the install path nor edits made since the import.
    """
    settings = [repr(getattr(numba.config, name)) for name in _CODEGEN_SETTINGS]
    tokens = list(_tokenize_value((_VERSIONS, settings, options, function), (), {}))
    return hashlib.sha256(ascii(tokens).encode()).hexdigest()


def _tokenize_value(value: Any, names: tuple[str, ...], visited: dict[object, int]) -> Iterator[object]:
    """Yield tokens with a stable repr that identify `value`. `names` are the attributes that may be read from it."""
    if isinstance(value, ModuleType | FunctionType | type):
        module_name = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
        if module_name.partition(".")[0] in _VERSIONED_PACKAGES:
            yield module_name, getattr(value, "__qualname__", None)
            return
        identity = value if isinstance(value, FunctionType) else (value, names)
        if identity in visited:
            yield "reference", visited[identity]
            return
        visited[identity] = len(visited)
    if isinstance(value, FunctionType):
        names = _list_names(value.__code__)
    label, children = _decompose_value(value, names)
    yield type(value).__name__, label, len(children)
    for child in children:
        yield from _tokenize_value(child, names, visited)


def _decompose_value(value: Any, names: tuple[str, ...]) -> tuple[object, list[Any]]:
    """Return the token of `value` itself, and the values that it contains."""
    match value:
        case np.ndarray() | np.generic():
            return (repr(value.dtype), value.shape, value.strides, hashlib.sha256(value.tobytes()).hexdigest()), []
        case enum.Enum():
            return value.name, [value.value]
        case None | int() | float() | complex() | str() | bytes() | np.dtype() | np.ufunc() | numba.types.Type():
            return repr(value), []
        case tuple() | list():
            return getattr(value, "_fields", None), list(value)
        case set() | frozenset():
            return None, sorted(value, key=repr)
        case dict():
            return None, list(value.items())
        case CodeType():
            signature = value.co_argcount, value.co_kwonlyargcount, value.co_flags, value.co_varnames
            return (signature, value.co_code, value.co_exceptiontable, value.co_names), list(value.co_consts)
        case FunctionType():
            referenced = {name: value.__globals__[name] for name in names if name in value.__globals__}
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = value.__defaults__, value.__kwdefaults__
            return None, [value.__code__, referenced, cells, defaults, _find_overloads(value)]
        case ModuleType() | type():
            attributes = (*names, "_fields", "_field_defaults") if isinstance(value, type) else names
            return None, [(name, getattr(value, name)) for name in attributes if hasattr(value, name)]
        case _ if is_jitted(value):
            return None, [value.py_func, value.targetoptions, value.locals]
        case _ if hasattr(value, "__wrapped__"):  # an intrinsic or a vectorized function
            return None, [value.__wrapped__]
        case _:
            return hashlib.sha256(dumps(value)).hexdigest(), []


def _list_names(code: CodeType) -> tuple[str, ...]:
    """Return the global and attribute names in `code` and in its nested functions."""
    nested = [name for constant in code.co_consts if isinstance(constant, CodeType) for name in _list_names(constant)]
    return tuple(sorted({*code.co_names, *nested}))


def _find_overloads(function: FunctionType) -> list[Any]:
    """Return the implementations that `numba.extending.overload` substitutes for `function`."""
    function_types = [function_type for key, function_type in builtin_registry.globals if key is function]
    return [getattr(template, "_overload_func", None) for type_ in function_types for template in type_.templates]
