"""Code for instruction sets other than this machine's."""

import platform

import numpy as np
import pytest
from support import run_python

import opwright as ow
from opwright import ops
from opwright.backends.cpu import copies, driver, kernels, loop_bodies
from opwright.backends.cpu.compiled import compile_loop
from opwright.backends.cpu.launch import Launch
from opwright.backends.cpu.placement import Layout
from opwright.bench import workloads
from opwright.bench.model_workloads import MODELS
from opwright.ir.shapes import dense_strides
from opwright.native import jit
from opwright.native.target import Target
from opwright.plan.host import resolve
from opwright.runtime import replay

X86 = "x86_64-unknown-linux-gnu"
TARGETS = {  # each with a sign of full-width vector arithmetic in its assembly
    "%zmm": Target(X86, "skylake-avx512", "+avx2,+fma,+f16c,+avx512f,+avx512bw,+avx512dq,+avx512vl"),
    "%ymm": Target(X86, "haswell", "+avx2,+fma,+f16c"),
    "ps\t%xmm": Target(X86, "x86-64", ""),
    ".4s": Target("aarch64-unknown-linux-gnu", "generic", "+neon"),
}


@pytest.mark.parametrize("sign", TARGETS)
@pytest.mark.parametrize("name", ops.__all__)
def test_every_operator_compiles_to_vector_code(name, sign, monkeypatch):
    operator, loops = getattr(ops, name), []
    monkeypatch.setattr(
        kernels, "compile_loop", lambda loop, scalars: loops.append(loop) or compile_loop(loop, scalars)
    )
    for types in operator._signature.dtypes[: 4 if operator not in MODELS else 1]:
        numbers = {"reduction": "batchmean"} if "kl" in name else {}
        tensors, numbers = workloads.arguments(operator, workloads.Workload(), types, (8,), numbers)
        program = operator._dispatcher.program((), tensors | numbers)
        shapes, new = resolve(program, ((8,),) * len(types)), [s for s in program.stores if not s.in_place]
        dims = {each.name: (shapes[each.shape], each.dtype.itemsize) for each in (*program.inputs, *new)}
        loops.clear()
        Launch(program, {name: Layout(shape, dense_strides(shape, size)) for name, (shape, size) in dims.items()}, ())
        modules = (loop_bodies.write_loop(TARGETS[sign], loop, program.scalars) for loop in loops)
        text = "".join(jit.assembly(module, TARGETS[sign]) for module in modules)
        assert (sign.replace("ps", "pd").replace("4s", "2d") if types[0] == ow.float64 else sign) in text
        assert "hfsf" not in text and "sfhf" not in text  # no call to a compiler's library, which users may lack


@pytest.mark.parametrize("sign", TARGETS)
def test_the_runtime_compiles(sign):
    target = TARGETS[sign]
    for module in (
        driver.write_driver(target),
        replay.write_replay(),
        copies.write_copy(target, 2, swapped=True, scatter=False),
        copies.write_copy(target, 4, swapped=False, scatter=True),
    ):
        assert jit.object_code(module, target, tuned=False).startswith(b"\x7fELF")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
def test_plain_sse_gives_right_results():
    script = """
        import numpy as np, opwright as ow
        from opwright import ops
        from opwright.native import jit, target
        from opwright.check.ulp import ulp_error
        jit.host = lambda: target.Target(target.host().triple, "x86-64", "")
        np.seterr(all="ignore")
        half = np.arange(2**16, dtype=np.uint16).view(np.float16)
        single = np.arange(0, 2**32, 4093, dtype=np.uint32).view(np.float32)
        single = np.concatenate([single, (half[:-1].astype("f4") + half[1:].astype("f4")) / 2])
        np.testing.assert_array_equal(ow.operator(lambda x: x.astype(ow.float32))(half), half.astype("f4"))
        np.testing.assert_array_equal(ow.operator(lambda x: x.astype(ow.float16))(single), single.astype("f2"))
        for operator, exact in [(ops.sinh, np.sinh), (ops.asin, np.arcsin)]:
            print(*(ulp_error(operator(x), exact(x.astype(float))).max() for x in (half, single)))
    """
    errors = np.array(run_python(script).split(), float)
    assert np.all(errors <= [1, 3, 1, 3])
