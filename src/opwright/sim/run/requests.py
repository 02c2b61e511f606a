"""Serves the calls that an example makes through aclnn or in a graph. `requests.h` is the other end."""

import contextlib
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from opwright.dtypes import Array
from opwright.errors import ArgumentError, ArgumentTypeError
from opwright.sim.definition import Attribute, Definition, Parameter, grouped, parameter_of
from opwright.sim.tensor_types import BY_NUMBER, NUMBERS

Served = tuple[Mapping[str, Array], int]  # the tensors that are written, and the workspace's size
# Its arguments are the tensors, the attributes and whether to launch.
Serve = Callable[[Mapping[str, Array], Mapping[str, Any], bool], Served]

_PARAM_INVALID = 161002


def parameter_names(definition: Definition) -> list[str]:
    """The first phase takes the inputs, the attributes, and the outputs that are not inputs too."""
    groups = definition.inputs, definition.attributes, definition.outputs
    return list(dict.fromkeys(parameter.name for group in groups for parameter in group))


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

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield errors
    finally:
        with contextlib.ExitStack() as stack:  # in case the example has died with a reply still to come
            stack.callback(os.close, os.open(job / "reply", os.O_RDWR))
            (job / "request").write_text("")
        thread.join()


def _answer(job: Path, definition: Definition, request: Mapping[str, Any], serve: Serve) -> str:
    if request["op_type"] != definition.op_type:
        raise ArgumentError(f"it is of {request['op_type']}, and the simulator has only {definition.op_type}.")
    names = list(_with_members(_names(definition, request["names"]), request["arguments"]))
    kinds = {a.name: a.type for a in definition.attributes}
    tensors: dict[str, Any] = {}
    attributes, scalars, spans = {}, {}, {}
    for place, (name, argument) in enumerate(zip(names, request["arguments"], strict=True)):
        if argument is None:
            whole = parameter_of(name)
            if whole != name and name not in tensors:  # a graph gives only a list's length
                tensors[whole] = tensors.get(whole, 0) + 1
            continue
        if "type" in argument and (argument["type"] not in BY_NUMBER or BY_NUMBER[argument["type"]].is_packed):
            raise ArgumentTypeError(f"{name} has the aclDataType {argument['type']}, which the simulator lacks.")
        if "shape" in argument:
            dtype = BY_NUMBER[argument["type"]].dtype
            spans[name] = np.fromfile(job / str(place), dtype)
            strides = [stride * dtype.itemsize for stride in argument["strides"]] or None
            tensors[name] = np.ndarray(argument["shape"], dtype, spans[name], strides=strides)
        elif name in kinds:
            attributes[name] = bool(_plain(argument)) if kinds[name] == "bool" else _plain(argument)
        else:
            scalars[name] = _plain(argument)
    if scalars:  # each becomes a tensor of the dtype that goes with the others
        row = definition.combinations({name: tensor.dtype for name, tensor in tensors.items()})[0]
        tensors |= {name: np.array(value, BY_NUMBER[row[name]].dtype, ndmin=1) for name, value in scalars.items()}

    outputs, workspace = serve(grouped(tensors), attributes, request["launch"])
    if request["launch"] and not outputs:
        return f"{_PARAM_INVALID} 0"
    words = [0, workspace]
    for place, (name, argument) in enumerate(zip(names, request["arguments"], strict=True)):
        if name not in outputs or not (argument is None or name in spans):
            continue
        words += [place, NUMBERS[outputs[name].dtype], outputs[name].ndim, *outputs[name].shape]
        if request["launch"] and argument:
            tensors[name].flat[: outputs[name].size] = outputs[name].flat  # the kernel may have found a smaller shape
        if request["launch"]:
            (spans[name] if argument else outputs[name]).tofile(job / str(place))
    return " ".join(map(str, words))


def _names(definition: Definition, given: list[str]) -> list[str]:
    sides: dict[str, Sequence[Parameter | Attribute]] = {
        "input": definition.inputs,
        "attribute": definition.attributes,
        "output": definition.outputs,
    }
    places = {f"{role}:{place}": p.name for role, side in sides.items() for place, p in enumerate(side)}
    return [places.get(name, name) for name in given] or parameter_names(definition)


def _with_members(names: Sequence[str], arguments: Sequence[Mapping[str, Any] | None]) -> Iterator[str]:
    """The name of each argument. The members of a list share one of `names`, and become NAME.0, NAME.1 and so on."""
    place = -1
    for argument in arguments:
        member = argument.get("member") if argument else None
        if member in (None, 0):
            place += 1
        yield names[place] if member is None else f"{names[place]}.{member}"


def _plain(argument: Mapping[str, Any]) -> Any:
    if "text" in argument:
        return bytes(argument["text"]).decode()
    if "scalar" in argument:
        return np.frombuffer(bytes(argument["scalar"]), BY_NUMBER[argument["type"]].dtype).item()
    return argument["list"] if "list" in argument else argument["number"][0]
