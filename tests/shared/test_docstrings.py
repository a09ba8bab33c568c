import doctest
import importlib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MODULES = [
    ".".join(path.relative_to(ROOT / root).with_suffix("").parts)
    for root in ("cli", "services", "shared")
    for path in sorted((ROOT / root).rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples_pass(name):
    failure_count, example_count = doctest.testmod(importlib.import_module(name))
    assert (failure_count, example_count > 0) == (0, True)
