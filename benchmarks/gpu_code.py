"""What the kernels compile to for an H100, with no GPU. Run it as `python -m benchmarks.gpu_code`.

A kernel that issues fewer instructions for each element than the budget can be bound by memory alone.
"""

import itertools

import torch

from opwright import Operator
from opwright.bench import measurement, sm90, workloads
from opwright.bench.model_workloads import MODELS
from opwright.bench.workloads import Workload
from opwright.dtypes import DType
from opwright.runtime.torch_tensors import torch_dtype
from tools.tables import print_table

SHAPE = (2**14, 2**12)
# An H100 SXM has 132 multiprocessors that each issue 128 lanes a cycle at up to 1.98 GHz, and 3.35 TB/s of bandwidth.
INSTRUCTIONS_PER_BYTE = 132 * 128 * 1.98e9 / 3.35e12


def cell(operator: Operator, workload: Workload, types: tuple[DType, ...]) -> str:
    """The instructions for each element in the operator's first kernel, and the budget."""
    small, numbers = workloads.arguments(operator, workload, types, (2, SHAPE[1]), {})
    program, written = operator._dispatcher.program((), small | numbers), operator.reference(**small, **numbers)
    traffic = sum(array.nbytes for array in small.values() if array.ndim == 2)
    traffic += sum(written[store.name].size * store.dtype.itemsize for store in program.stores)
    elements = written[program.stores[0].name].size if program.moves_elements else 2 * SHAPE[1]

    tensors = {name: torch.empty(SHAPE[-x.ndim :], dtype=torch_dtype(x.dtype)) for name, x in small.items()}
    first, *_ = sm90.compiled(operator, **tensors, **numbers)
    options = {first.src.fn.arg_names[path[0]]: value for path, value in first.src.constants.items()}
    counts, tile = sm90.instructions(first), options.get("BLOCK") or options["ROWS"] * options["COLUMNS"]
    each = counts.total() * 32 * first.metadata.num_warps / tile
    return f"{each:.0f} ({INSTRUCTIONS_PER_BYTE * traffic / elements:.0f})"


def row(operator: Operator, workload: Workload) -> list[str]:
    combinations = [next(types for types in operator._signature.dtypes if types[0] == d) for d in measurement.DTYPES]
    return [f"`{operator._signature.name}`", *(cell(operator, workload, types) for types in combinations)]


if __name__ == "__main__":
    header = ["Instructions for each element (budget)", *(dtype.name for dtype in measurement.DTYPES)]
    print_table(header, itertools.starmap(row, (workloads.HEADLINE | MODELS).items()))
