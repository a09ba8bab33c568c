import subprocess
import sys

CALLEE_SOURCE = "from tinct.runtime.jit import compile_inline\n@compile_inline\ndef inner(): return {}\n"
KERNEL_SOURCE = """from inner import inner
from tinct.runtime.jit import compile_kernel
@compile_kernel
def outer(): return inner()
print(outer(), len(outer.stats.cache_hits))
"""


def test_kernel_is_cached_until_inlined_function_changes(tmp_path):
    def run_kernel(value):
        (tmp_path / "inner.py").write_text(CALLEE_SOURCE.format(value))
        return subprocess.check_output([sys.executable, "-B", "outer.py"], cwd=tmp_path, text=True).split()

    (tmp_path / "outer.py").write_text(KERNEL_SOURCE)
    assert [run_kernel(1), run_kernel(1), run_kernel(2)] == [["1", "0"], ["1", "1"], ["2", "0"]]


# For each case: the dependency's source with `{}` for the value, and the kernel's expression.
DEPENDENCIES = {
    "imported_constant": ("CONSTANT = {}", "CONSTANT"),
    "module_attribute": ("LENGTH = {}", "dependency.LENGTH"),
    "array": ("TABLE = np.zeros(5000, np.int64); TABLE[2500] = {}", "TABLE[2500]"),
    "nested_tuple": ("PAIRS = ((0, 0), (0, {}))", "PAIRS[1][1]"),
    "named_tuple": ("SIZE = namedtuple('Size', 'width height')({}, 0)", "SIZE.width"),
    "enum": ("class Mode(IntEnum): FAST = {}", "Mode.FAST.value"),
    "callee_in_module": ("@compile_inline\ndef callee(): return {}", "dependency.callee()"),
    "default_argument": ("DEFAULT = {}\n@compile_inline\ndef defaulted(value=DEFAULT): return value", "defaulted()"),
    "closure": ("def make(value): return compile_inline(lambda: value)\nclosure = make({})", "closure()"),
    "nested_function": ("NESTED = {}", "(lambda: NESTED)()"),
    "intrinsic": (
        "@intrinsic\ndef emit(context): return int64(), lambda context, *_: context.get_constant(int64, {})",
        "emit()",
    ),
    "overload": ("def stub(): pass\n@overload(stub)\ndef _implement(): return lambda: {}", "stub()"),
}
IMPORTS = """from collections import namedtuple
from enum import IntEnum
import numpy as np
from numba import int64
from numba.extending import intrinsic, overload
from tinct.runtime.jit import compile_inline, compile_kernel
"""


def test_kernel_recompiles_when_any_kind_of_dependency_changes(tmp_path):
    def run_kernels(value):
        sources = [source.format(value) for source, _ in DEPENDENCIES.values()]
        (tmp_path / "dependency.py").write_text(IMPORTS + "\n".join(sources))
        return subprocess.check_output([sys.executable, "-B", "outer.py"], cwd=tmp_path, text=True).splitlines()

    kernels = [
        f"@compile_kernel\ndef get_{name}(): return {expression}\n"
        f"print('{name}', get_{name}(), len(get_{name}.stats.cache_hits))\n"
        for name, (_, expression) in DEPENDENCIES.items()
    ]
    (tmp_path / "outer.py").write_text("import dependency\nfrom dependency import *\n" + "".join(kernels))
    for value, hit_count in (1, 0), (1, 1), (2, 0):
        assert run_kernels(value) == [f"{name} {value} {hit_count}" for name in DEPENDENCIES]


def test_kernel_ignores_data_file_left_by_interrupted_save(tmp_path, monkeypatch):
    def run_kernel(value):
        (tmp_path / "outer.py").write_text(KERNEL_SOURCE.replace("return inner()", f"return {value}"))
        return subprocess.check_output([sys.executable, "-B", "outer.py"], cwd=tmp_path, text=True).split()[0]

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "inner.py").write_text(CALLEE_SOURCE.format(0))
    run_kernel(1)
    (data_file,) = tmp_path.rglob("*.nbc")
    stale_code = data_file.read_bytes()
    run_kernel(2)
    data_file.write_bytes(stale_code)
    assert run_kernel(2) == "2"
