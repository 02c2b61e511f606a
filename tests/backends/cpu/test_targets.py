"""Code for instruction sets other than this machine's."""

import platform

import numpy as np
import pytest
from support import run_python

import opwright as ow
from opwright import ops
from opwright.backends.cpu import copies, driver, loops
from opwright.backends.cpu.integer_extremes import with_integer_extremes
from opwright.backends.cpu.schedule import schedule
from opwright.bench import workloads
from opwright.bench.model_workloads import MODELS
from opwright.ir.shapes import resolve
from opwright.native import jit
from opwright.native.target import Target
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
def test_every_operator_compiles_to_vector_code(name, sign):
    operator = getattr(ops, name)
    for types in operator._signature.dtypes[: 4 if operator not in MODELS else 1]:
        numbers = {"reduction": "batchmean"} if "kl" in name else {}
        tensors, numbers = workloads.arguments(operator, workloads.Workload(), types, (8,), numbers)
        program = operator._dispatcher.program((), tensors | numbers)
        steps = schedule(with_integer_extremes(program), resolve(program, ((8,),) * len(types)), [])
        text = "".join(
            jit.assembly(loops.write_loop(TARGETS[sign], loop, program.scalars), TARGETS[sign])
            for step in steps
            for loop, _ in step.loops
        )
        assert (sign.replace("ps", "pd").replace("4s", "2d") if types[0] == ow.float64 else sign) in text
        assert "hfsf" not in text and "sfhf" not in text  # no call to a compiler's library, which users may lack


@pytest.mark.parametrize("sign", TARGETS)
def test_the_runtime_compiles(sign):
    target = TARGETS[sign]
    for module in (
        driver.write_driver(target),
        replay.write_replay(),
        copies.write_copy(2, swapped=True, scatter=False),
    ):
        assert jit.object_code(module, target, tuned=False).startswith(b"\x7fELF")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
def test_plain_sse_gives_right_results():
    script = """
        import numpy as np, opwright as ow
        from opwright import ops
        from opwright.backends.cpu import jit, target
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
