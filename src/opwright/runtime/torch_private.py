"""Every private or experimental name of PyTorch's that Opwright uses, so that a new release breaks only this file.

Each key of `NAMES` is an attribute of this module, and is looked up on first use. So this module loads no part of
PyTorch, and a call on a tensor does not load the slow parts that only `from_torch` needs.
"""

import functools
import importlib
import logging
import pkgutil
import sys
import weakref
from collections.abc import Callable
from typing import Any

NAMES = {
    # The state of autograd, the tracers and the transforms
    "is_jit_tracing": "torch._C:_is_tracing",
    "dispatch_mode_count": "torch._C:_len_torch_dispatch_stack",
    "are_transforms_active": "torch._C:_are_functorch_transforms_active",
    "is_forward_grad_enabled": "torch._C:_is_fwd_grad_enabled",
    "set_forward_grad_enabled": "torch.autograd.forward_ad:_set_fwd_grad_enabled",
    "function_mode_count": "torch._C:_len_torch_function_stack",
    "pop_function_mode": "torch._C:_pop_torch_function_stack",
    "push_function_mode": "torch._C:_push_on_torch_function_stack",
    "disable_dispatch_modes": "torch.utils._python_dispatch:_disable_current_modes",
    "disable_transforms": "torch._functorch.pyfunctorch:temporarily_clear_interpreter_stack",
    # Tensors
    "is_transform_wrapper": "torch._C:_functorch.is_functorch_wrapped_tensor",
    "unwrap": "torch._C:_functorch.get_unwrapped",
    "is_fake": "torch._subclasses.fake_tensor:is_fake",
    "assert_async": "torch:_assert_async",
    # It takes a shape, strides in elements and a dtype. The code that `torch.compile` generates allocates with it,
    # and it takes half the time of `torch.empty`.
    "empty_strided_cpu": "torch._C:_dynamo.guards._empty_strided_cpu",
    # `from_torch`
    "FakeTensor": "torch._subclasses.fake_tensor:FakeTensor",
    "FakeTensorMode": "torch._subclasses.fake_tensor:FakeTensorMode",
    "TorchDispatchMode": "torch.utils._python_dispatch:TorchDispatchMode",
    "below_autograd": "torch._C:_AutoDispatchBelowAutograd",
    "enable_python_dispatcher": "torch._dispatch.python:enable_python_dispatcher",
    "decomposition_table": "torch._decomp:decomposition_table",
    "tree_leaves": "torch.utils._pytree:tree_leaves",
    "tree_map": "torch.utils._pytree:tree_map",
    "ConstantSource": "torch._dynamo.source:ConstantSource",
    "DimDynamic": "torch.fx.experimental.symbolic_shapes:DimDynamic",
    "ShapeEnv": "torch.fx.experimental.symbolic_shapes:ShapeEnv",
    "GuardOnDataDependentSymNode": "torch.fx.experimental.symbolic_shapes:GuardOnDataDependentSymNode",
    # `opwright.torch.kl_div`
    "legacy_reduction": "torch.nn._reduction:legacy_get_string",
    # The optimizer that `opwright bench` compares ours with
    "foreach_add_": "torch:_foreach_add_",
    "foreach_addcmul_": "torch:_foreach_addcmul_",
    "foreach_div_": "torch:_foreach_div_",
    "foreach_maximum_": "torch:_foreach_maximum_",
    "foreach_minimum": "torch:_foreach_minimum",
    "foreach_mul": "torch:_foreach_mul",
    "foreach_mul_": "torch:_foreach_mul_",
    "foreach_neg_": "torch:_foreach_neg_",
    "foreach_rsqrt": "torch:_foreach_rsqrt",
    "foreach_sub_": "torch:_foreach_sub_",
}

# The attributes in which a `torch.nn.Module` keeps its tensors, and all in which it keeps state.
MODULE_TENSORS = ("_buffers", "_parameters")
MODULE_STATE = frozenset({*MODULE_TENSORS, "_modules", "_forward_hooks", "_forward_pre_hooks"})


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _resolve(name)


def _resolve(name: str) -> Any:
    """Looks up one of `NAMES`, and keeps it as a global, so that later uses do not reach `__getattr__`."""
    version = importlib.import_module("torch").__version__
    try:
        value = pkgutil.resolve_name(NAMES[name])
    except (ImportError, AttributeError) as error:
        path = NAMES[name].replace(":", ".")
        raise ImportError(
            f"Opwright needs {path}, which PyTorch {version} does not have. Install another version of either."
        ) from error
    globals()[name] = value
    return value


# The next two tests run in every call on tensors. They are here so that they read `_current_level`, a variable that
# changes, without the cost of a further call.


@functools.cache
def eagerness_test() -> Callable[[], bool]:
    """A quick test that autograd records, and that no tracer, transform or forward-mode gradient is at work."""
    torch = importlib.import_module("torch")
    grad_enabled = torch.is_grad_enabled
    forward_ad = torch.autograd.forward_ad
    tracing, modes, transforms = map(_resolve, ("is_jit_tracing", "dispatch_mode_count", "are_transforms_active"))

    def is_eager() -> bool:
        return grad_enabled() and not (forward_ad._current_level >= 0 or tracing() or modes() or transforms())

    return is_eager


@functools.cache
def ordinary_tensor_test() -> Callable[[Any], bool]:
    """A quick test that `torch_tensors.view` would take a tensor, if its device, dtype and layout are right."""
    torch = importlib.import_module("torch")
    grad_enabled = torch.is_grad_enabled
    forward_ad = torch.autograd.forward_ad
    tracing, modes = map(_resolve, ("is_jit_tracing", "dispatch_mode_count"))

    def is_ordinary(t: Any) -> bool:
        recorded = (t.requires_grad and grad_enabled()) or forward_ad._current_level >= 0 or tracing() or modes()
        return not (recorded or t.is_neg())

    return is_ordinary


def uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, hidden from `torch.compile`, which would otherwise try to trace it line by line."""
    return sys.modules["torch"].compiler.disable(function) if "torch._dynamo" in sys.modules else function


def allow_in_graph(operator: object) -> None:
    """Has `torch.compile`, if it is loaded, put the operator's calls in its graphs."""
    if rules := sys.modules.get("torch._dynamo.trace_rules"):
        allowed = getattr(rules, "_allowed_callable_ids", None)
        if allowed is not None and id(operator) not in allowed:
            allowed.add(id(operator))
            weakref.finalize(operator, allowed.remove, id(operator))


def base_of(tensor: Any) -> Any:
    """The tensor that `tensor` is a view of, or else `tensor` itself."""
    return tensor if tensor._base is None else tensor._base


def storage_id(tensor: Any) -> int:
    """A number that is equal for tensors that share a storage, even if they have no data."""
    return int(tensor.untyped_storage()._cdata)


def op_name(op: Any) -> str:
    """The "max" of `aten.max.dim`."""
    return str(op._opname)


def overload_name(op: Any) -> str:
    """The "dim" of `aten.max.dim`."""
    return str(op._overloadname)


def op_parameters(op: Any) -> list[Any]:
    return list(op._schema.arguments)


def is_composite(op: Any) -> bool:
    """Whether PyTorch itself implements the operator by calling others."""
    return bool(op._can_decompose())


def fake_tensor_logger() -> logging.Logger:
    return logging.getLogger("torch._subclasses.fake_tensor")


def forget_converted_tensors(fake_mode: Any) -> None:
    """Drops the weak references that a `FakeTensorMode` keeps to the real tensors that it has met."""
    fake_mode.fake_tensor_converter.tensor_memo.clear()


def new_length(environment: Any, name: str, example: int, *, may_be_one: bool) -> tuple[Any, Any]:
    """A new symbol of a `ShapeEnv` for a length, and the `SymInt` that has it."""
    source = _resolve("ConstantSource")(name)
    symbol = environment.create_symbol(example, source, _resolve("DimDynamic").DYNAMIC, None, True, may_be_one)
    return symbol, environment.create_symintnode(symbol, hint=example, source=source)


def new_number(environment: Any, name: str, example: float) -> tuple[Any, Any]:
    """A new symbol of a `ShapeEnv` for any number, and the `SymInt` or `SymFloat` that has it."""
    source = _resolve("ConstantSource")(name)
    symbol = environment.create_unspecified_symbol(example, source, _resolve("DimDynamic").DYNAMIC)
    create = environment.create_symfloatnode if isinstance(example, float) else environment.create_symintnode
    return symbol, create(symbol, hint=example, source=source)


def guards_of(environment: Any) -> list[Any]:
    """The conditions that a `ShapeEnv` has assumed, as SymPy's expressions."""
    return [guard.expr for guard in environment.guards]


def guard_on(environment: Any, condition: Any) -> Any:
    """The value of a SymPy condition in the traced call, which the `ShapeEnv` assumes from then on."""
    return environment.evaluate_expr(condition)


def without_guards(environment: Any) -> Any:
    """A context in which the `ShapeEnv` assumes nothing of the values that it is asked for."""
    return environment.suppress_guards()


def intercept_evaluations(environment: Any, handler: Callable[[Any, Callable[[], Any]], Any]) -> None:
    """`handler` gives the value of each symbolic number that is asked for. It also gets PyTorch's own way to that."""
    torch = importlib.import_module("torch")
    wrappers = {bool: torch.SymBool, int: torch.SymInt, float: torch.SymFloat}
    evaluate = environment.evaluate_sym_node

    def intercepted(node: Any, *args: Any, **kwargs: Any) -> Any:
        return handler(wrappers[node.pytype](node), functools.partial(evaluate, node, *args, **kwargs))

    environment.evaluate_sym_node = intercepted


def expression_of(number: Any) -> Any:
    """The SymPy expression of a symbolic number, with each symbol replaced that a guard has made equal to another."""
    return number.node.expr


def original_expression_of(number: Any) -> Any:
    """The SymPy expression of a symbolic number, with no symbol replaced."""
    return number.node._expr


def hint_of(number: Any) -> Any:
    """The value that a symbolic number has in the traced call, or None if it depends on the data."""
    return number.node.hint
