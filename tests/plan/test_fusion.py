"""What the fuser makes of programs that strain it. `conformance/test_cases.py` counts the kernels of usual ones."""

import numpy as np
import pytest

import opwright as ow
from opwright import ops
from opwright.ir.walks import TENSORS, walk
from opwright.plan.fusion import fuse


def plan_of(operator, *args, holds_rows=True):
    return fuse(operator._dispatcher.program(args, {}), lambda a, b: False, lambda domain, axes: holds_rows)


def test_a_back_end_that_holds_no_rows_gets_a_kernel_for_each_phase():
    x = np.ones((2, 3), np.float32)
    assert [len(kernel.phases) for kernel in plan_of(ops.softmax, x).kernels] == [3]
    plan = plan_of(ops.softmax, x, holds_rows=False)
    assert [len(kernel.phases) for kernel in plan.kernels] == [1, 1, 1]
    assert [node.op for node in plan.temporaries] == ["maximum", "add"]


@pytest.mark.parametrize("axes", [(-1,), (0, 1)], ids=["rows", "rows and columns in turn"])
def test_the_work_of_a_chain_grows_as_its_reductions_do(axes):
    def nodes_in_all_phases(count):
        def chain(x):
            for k in range(count):
                x = x * 0.5 - ow.max(x, axes[k % len(axes)], keepdims=True)
            return x

        plan = plan_of(ow.operator(chain), np.ones((2, 3), np.float32))
        return sum(len(walk(phase.roots, stop=TENSORS)) for kernel in plan.kernels for phase in kernel.phases)

    assert nodes_in_all_phases(60) < 5 * nodes_in_all_phases(15)
