"""Stands in for the C++ of an emitted binding, with its own schema and the simulator."""

import ast
import re

import torch

from opwright.sim import Simulator
from support.emitting import SOC


def define(folder):
    """The operator is there for as long as the library that this gives."""
    source = (folder / "torch_ops/binding.cpp").read_text()
    schema = ast.literal_eval("({})".format(re.search(r"schema =(.*?);", source, re.DOTALL)[1]))
    definition = next(folder.glob("op_host/*_def.cpp")).read_text()
    inputs, outputs = re.findall(r'(?:Input|Attr)\("(\w+)', definition), re.findall(r'Output\("(\w+)', definition)
    simulator = Simulator(folder, SOC)

    def run(*values):
        given = dict(zip(inputs, values, strict=True))
        arrays = {name: value.detach().numpy() for name, value in given.items() if torch.is_tensor(value)}
        attributes = {name: value for name, value in given.items() if isinstance(value, int | float | str | list)}
        result = simulator.run(arrays, attributes)
        results = {name: torch.tensor(array) for name, array in (result.changed | result.outputs).items()}
        for name in given.keys() & results:
            given[name].data.copy_(results[name])
        new = tuple(results[name] for name in outputs if name not in given)
        return new[0] if len(new) == 1 else new or None

    library = torch.library.Library(re.search(r"FRAGMENT\((\w+)", source)[1], "FRAGMENT")
    library.impl(library.define(schema), run, "CPU")
    return library
