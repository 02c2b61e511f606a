"""The private names of Triton's that the package uses. A failure here says which one a new release has moved."""

import ast
import pkgutil
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl

from opwright.backends.triton import internals

ADVICE = "Update opwright/backends/triton/internals.py."


@triton.jit
def fill(pointer):
    tl.store(pointer, 1.0)


@pytest.mark.parametrize("name", internals.NAMES)
def test_triton_has_the_name(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        pytest.fail(f"Triton {triton.__version__} has no {name.replace(':', '.')}. {ADVICE}", pytrace=False)


def test_a_jit_function_keeps_its_python_function():
    assert hasattr(fill, "fn"), f"Triton {triton.__version__} has no JITFunction.fn. {ADVICE}"


def test_a_kernel_compiles_without_a_gpu():
    kernel = internals.compiled_for_sm90(fill, torch.zeros(1), grid=(1,), enable_fp_fusion=False)
    assert ".target sm_90" in kernel.asm["ptx"]


def test_the_rest_of_the_back_end_imports_only_public_modules():
    own = Path(internals.__file__)
    for path in set(own.parent.glob("*.py")) - {own}:
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            else:
                continue
            private = {name for name in names if name.startswith("triton.")} - {"triton.language"}
            assert not private, f"{path.name} imports {private}. Move that use to {own.name}."
