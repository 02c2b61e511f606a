"""Serves an example's aclnn calls, with the interface that the vendor's build derives from the OpDef."""

import contextlib
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from opwright.dtypes import Array
from opwright.errors import ArgumentTypeError
from opwright.sim.definition import TYPES, Definition

# From tensors, attributes and whether to launch, to the outputs and the workspace's size.
Serve = Callable[[Mapping[str, Array], Mapping[str, Any], bool], tuple[Mapping[str, Array], int]]

_PARAM_INVALID = 161002


def parameter_names(definition: Definition) -> list[str]:
    """The first phase takes the inputs, the attributes, and the outputs that are not inputs too."""
    groups = definition.inputs, definition.attributes, definition.outputs
    return list(dict.fromkeys(parameter.name for group in groups for parameter in group))


def declarations(definition: Definition) -> str:
    names = [f"argument{place}" for place in range(len(parameter_names(definition)))]
    parameters = "".join(f"sim::Argument {name}, " for name in names)
    return f"""#include "opwright/aclnn.h"
inline aclnnStatus aclnn{definition.op_type}GetWorkspaceSize({parameters}uint64_t* size, aclOpExecutor** call, SIM_SITE)
{{ return sim::Plan({{{", ".join(names)}}}, size, call, site); }}
inline aclnnStatus aclnn{definition.op_type}(void* workspace, uint64_t size, aclOpExecutor* call, aclrtStream, SIM_SITE)
{{ return sim::Execute(workspace, size, call, site); }}
"""


@contextlib.contextmanager
def serving(job: Path, definition: Definition, serve: Serve) -> Iterator[list[Exception]]:
    """Answers requests in `job` until the block ends. It gives the errors with which calls were refused."""
    errors: list[Exception] = []
    for name in ("request", "reply"):
        os.mkfifo(job / name)

    def loop() -> None:
        while text := (job / "request").read_text():
            try:
                reply = _answer(job, definition, json.loads(text), serve)
            except Exception as error:  # the example must not wait for ever
                errors.append(error)
                reply = f"{_PARAM_INVALID} 0"
            (job / "reply").write_text(reply)

    (thread := threading.Thread(target=loop, daemon=True)).start()
    try:
        yield errors
    finally:
        with contextlib.ExitStack() as stack:  # in case the example has died with a reply still to come
            stack.callback(os.close, os.open(job / "reply", os.O_RDWR))
            (job / "request").write_text("")
        thread.join()


def _answer(job: Path, definition: Definition, request: Mapping[str, Any], serve: Serve) -> str:
    names, kinds = parameter_names(definition), {a.name: a.type for a in definition.attributes}
    tensors, attributes, scalars, spans = {}, {}, {}, {}
    for place, (name, argument) in enumerate(zip(names, request["arguments"], strict=True)):
        if argument is None:
            continue
        if "type" in argument and argument["type"] not in TYPES:
            raise ArgumentTypeError(f"{name} has the aclDataType {argument['type']}, which the simulator lacks.")
        if "shape" in argument:
            dtype = TYPES[argument["type"]].dtype
            spans[name] = np.fromfile(job / str(place), dtype)
            strides = [stride * dtype.itemsize for stride in argument["strides"]]
            tensors[name] = np.ndarray(argument["shape"], dtype, spans[name], strides=strides)
        elif name in kinds:
            attributes[name] = bool(_plain(argument)) if kinds[name] == "bool" else _plain(argument)
        else:
            scalars[name] = _plain(argument)
    if scalars:  # each becomes a tensor of the dtype that goes with the others
        row = definition.combinations({name: tensor.dtype for name, tensor in tensors.items()})[0]
        tensors |= {name: np.array(value, TYPES[row[name]].dtype, ndmin=1) for name, value in scalars.items()}

    outputs, workspace = serve(tensors, attributes, request["launch"])
    if request["launch"] and not outputs:
        return f"{_PARAM_INVALID} 0"
    for name in outputs.keys() & spans.keys():
        tensors[name][...] = outputs[name]
        spans[name].tofile(job / str(names.index(name)))
    return " ".join(map(str, [0, workspace, *(names.index(name) for name in outputs.keys() & spans.keys())]))


def _plain(argument: Mapping[str, Any]) -> Any:
    if "text" in argument:
        return bytes(argument["text"]).decode()
    if "scalar" in argument:
        return np.frombuffer(bytes(argument["scalar"]), TYPES[argument["type"]].dtype).item()
    return argument["list"] if "list" in argument else argument["number"][0]
