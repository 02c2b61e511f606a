"""Stands in for the C++ of an emitted binding, with its own schema and the simulator."""

import ast
import re

import torch

from opwright.sim import Simulator
from opwright.sim.definition import grouped
from support.emitting import SOC


def define(folder):
    """The operator is there for as long as the library that this gives."""
    source = (folder / "torch_ops/binding.cpp").read_text()
    schema = ast.literal_eval("({})".format(re.search(r"schema =(.*?);", source, re.DOTALL)[1]))
    definition = next(folder.glob("op_host/*_def.cpp")).read_text()
    inputs, outputs = re.findall(r'(?:Input|Attr)\("(\w+)', definition), re.findall(r'Output\("(\w+)', definition)
    optional = re.findall(r'Output\("(\w+)"\)\s*.ParamType\(OPTIONAL', definition)
    simulator = Simulator(folder, SOC)

    def run(*values):
        given = dict(zip(inputs, values, strict=True))
        arrays = {name: value.detach().numpy() for name, value in given.items() if torch.is_tensor(value)}
        lists = {name: value for name, value in given.items() if isinstance(value, list) and torch.is_tensor(value[0])}
        others = {name: value for name, value in given.items() if name not in lists}
        attributes = {name: value for name, value in others.items() if isinstance(value, int | float | str | list)}
        arrays |= {name: [member.numpy() for member in members] for name, members in lists.items()}
        arrays |= {name: len(members) for name in outputs for members in lists.values()}
        result = simulator.run(arrays, attributes)
        results = grouped({name: torch.tensor(array) for name, array in (result.changed | result.outputs).items()})
        results |= {name: None for name in optional if not results[name].numel()}
        for name in given.keys() & results:
            given[name].data.copy_(results[name])
        new = tuple(results[name] for name in outputs if name not in given)
        return new[0] if len(new) == 1 else new or None

    library = torch.library.Library(re.search(r"FRAGMENT\((\w+)", source)[1], "FRAGMENT")
    library.impl(library.define(schema), run, "CPU")
    return library
