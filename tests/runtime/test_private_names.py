"""The private names of PyTorch and NumPy. After an upgrade, a failure here says which one has moved."""

import ctypes
import importlib
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from support import run_python
from torch.autograd import forward_ad

import opwright
from opwright.runtime import numpy_private, torch_private

MAX_DIM = torch.ops.aten.max.dim


@pytest.mark.parametrize("name", torch_private.NAMES)
def test_pytorch_has_each_name(name):
    assert getattr(torch_private, name) is not None


@pytest.mark.parametrize("path", ["torch._C:_moved", "torch._moved:name"])
def test_a_name_that_pytorch_has_moved_is_named(monkeypatch, path):
    monkeypatch.setitem(torch_private.NAMES, "moved", path)
    with pytest.raises(ImportError, match=f"needs {path.replace(':', '.')}, which PyTorch"):
        _ = torch_private.moved


def sees_forward_mode():
    tests = torch_private.eagerness_test(), lambda: torch_private.ordinary_tensor_test()(torch.ones(1))
    with forward_ad.dual_level():
        inside = [test() for test in tests]
    return all(test() for test in tests) and not any(inside)


def hides_from_the_compiler():
    torch.compiler.reset()  # which loads it
    return torch_private.uncompiled(sees_forward_mode) is not sees_forward_mode


def allows_in_graph():
    def function():
        pass

    torch_private.allow_in_graph(function)
    return importlib.import_module("torch._dynamo.trace_rules").is_callable_allowed(function)


def finds_a_base():
    x = torch.ones(2)
    return torch_private.base_of(x[1:]) is x and torch_private.base_of(x) is x


def tells_storages_apart():
    x, y = torch.ones(2, device="meta"), torch.ones(2, device="meta")
    return torch_private.storage_id(x) == torch_private.storage_id(x[1:]) != torch_private.storage_id(y)


def forgets_tensors():
    mode, x = torch_private.FakeTensorMode(), torch.ones(2)
    before = mode.from_tensor(x)
    torch_private.forget_converted_tensors(mode)
    return mode.from_tensor(x) is not before


def follows_a_length():
    environment = torch_private.ShapeEnv(duck_shape=False)
    symbol, length = torch_private.new_length(environment, "n", 5, may_be_one=False)
    return (
        bool(length == 5)
        and len(torch_private.guards_of(environment)) == 1
        and torch_private.expression_of(length) == torch_private.hint_of(length) == 5
        and torch_private.original_expression_of(length) == symbol
    )


def makes_numbers():
    environment = torch_private.ShapeEnv()
    numbers = [torch_private.new_number(environment, name, value)[1] for name, value in (("a", -3), ("b", 0.5))]
    return list(map(type, numbers)) == [torch.SymInt, torch.SymFloat]


def intercepts_and_guards():
    environment, asked = torch_private.ShapeEnv(), []
    symbol, length = torch_private.new_length(environment, "n", 5, may_be_one=False)
    torch_private.intercept_evaluations(environment, lambda number, evaluate: asked.append(type(number)) or evaluate())
    with torch_private.without_guards(environment):
        is_long = bool(length > 4)
    is_short = torch_private.guard_on(environment, symbol < 9)
    return is_long and is_short and asked == [torch.SymBool] and torch_private.guards_of(environment) == [symbol < 9]


def has_the_logger():
    return torch_private.fake_tensor_logger() is importlib.import_module(torch_private.FakeTensor.__module__).log


USES = {
    "torch.autograd.forward_ad._current_level": sees_forward_mode,
    "torch._dynamo": hides_from_the_compiler,
    "torch._dynamo.trace_rules._allowed_callable_ids": allows_in_graph,
    "Tensor._base": finds_a_base,
    "UntypedStorage._cdata": tells_storages_apart,
    "OpOverload._opname": lambda: torch_private.op_name(MAX_DIM) == "max",
    "OpOverload._overloadname": lambda: torch_private.overload_name(MAX_DIM) == "dim",
    "OpOverload._schema": lambda: torch_private.op_parameters(MAX_DIM)[1].name == "dim",
    "OpOverload._can_decompose": lambda: torch_private.is_composite(torch.ops.aten.linear.default),
    "FakeTensorMode.fake_tensor_converter.tensor_memo": forgets_tensors,
    "ShapeEnv.create_symbol, ShapeEnv.guards, or SymNode's expr, _expr or hint": follows_a_length,
    "ShapeEnv.create_unspecified_symbol": makes_numbers,
    "ShapeEnv's evaluate_sym_node, evaluate_expr or suppress_guards": intercepts_and_guards,
    "the logger torch._subclasses.fake_tensor": has_the_logger,
}


@pytest.mark.parametrize("name", USES)
def test_each_private_attribute_of_pytorchs_keeps_its_meaning(name):
    complaint = f"PyTorch {torch.__version__} has moved or changed {name}. Mend runtime/torch_private.py."
    try:
        assert USES[name](), complaint
    except (AttributeError, ImportError, TypeError) as error:
        pytest.fail(f"{complaint} ({error})")


@pytest.mark.parametrize("name", sorted(torch_private.MODULE_STATE))
def test_a_module_keeps_its_state_where_it_did(name):
    assert name in vars(torch.nn.Module()), f"PyTorch has moved Module.{name}. Mend runtime/torch_private.py."


def test_a_call_on_tensors_loads_no_slow_part_of_pytorch():
    script = """
import sys, torch
from opwright import ops
for _ in range(2):
    ops.sinh(torch.ones(3))
print({"torch._dynamo", "torch._inductor", "torch.fx.experimental.symbolic_shapes", "sympy"} & set(sys.modules))
"""
    assert run_python(script) == "set()"


def test_numpy_has_its_table_of_c_functions():
    assert type(numpy_private.c_api()).__name__ == "PyCapsule"


def test_a_name_that_numpy_has_moved_is_named(monkeypatch):
    monkeypatch.setattr(numpy_private, "C_API", "numpy._core:_moved")
    with pytest.raises(ImportError, match=r"needs numpy\._core\._moved, which NumPy"):
        numpy_private.c_api()


def test_numpys_structures_have_their_fields_where_they_did():
    x = np.zeros((3, 5), ">i2")

    def of_array(name, kind):
        return kind.from_address(id(x) + numpy_private.ARRAY_FIELDS[name]).value

    def of_dtype(name, kind):
        return kind.from_address(id(x.dtype) + numpy_private.DESCR_FIELDS[name]).value

    def check(field, found, wanted):
        assert found == wanted, f"NumPy {np.__version__} has moved {field}. Mend runtime/numpy_private.py."

    check("an array's data", of_array("data", ctypes.c_int64), x.ctypes.data)
    check("an array's nd", of_array("nd", ctypes.c_int), x.ndim)
    check("an array's descr", of_array("descr", ctypes.c_int64), id(x.dtype))
    check("an array's flags", of_array("flags", ctypes.c_int), x.flags.num)
    for name, wanted in (("dims", x.shape), ("strides", x.strides)):
        check(f"an array's {name}", tuple((ctypes.c_int64 * 2).from_address(of_array(name, ctypes.c_int64))), wanted)
    check("a dtype's byteorder", of_dtype("byteorder", ctypes.c_char), b">")
    check("a dtype's type_num", of_dtype("type_num", ctypes.c_int), x.dtype.num)
    check("a dtype's elsize", of_dtype("elsize", ctypes.c_int64), x.itemsize)
    writable = x.flags.num
    x.flags.writeable = False
    check("the flag WRITEABLE", writable ^ x.flags.num, numpy_private.WRITEABLE)


PRIVATE = re.compile(
    r"(?<![\w.])(torch|numpy|np)(\(\))?(\.\w+)*\._[A-Za-z]"
    r"|from (torch|numpy)\S* import .*\b_[A-Za-z]"
    r"|fx\.experimental"
    r"|\._(opname|overloadname|schema|can_decompose|cdata|expr|current_level)\b"
)
MAY_HAVE_THEM = {
    "runtime/torch_private.py",
    "runtime/numpy_private.py",
    # Their text is copied into emitted modules, which must run without Opwright.
    "backends/triton/host_functions.py",
    "backends/triton/routines.py",
}


def test_no_other_module_has_a_private_name():
    root = Path(opwright.__file__).parent
    found = [
        f"{path.relative_to(root)}:{number}"
        for path in root.rglob("*.py")
        if path.relative_to(root).as_posix() not in MAY_HAVE_THEM
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if PRIVATE.search(line)
    ]
    assert not found, "Move these names to runtime/torch_private.py or runtime/numpy_private.py."
