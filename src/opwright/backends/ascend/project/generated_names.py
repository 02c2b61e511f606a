"""The names in the code that the vendor's build generates from an `OpDef`, and which of ours would break that code.

It generates an aclnn layer and a GE prototype in C++, and a Python function that compiles the kernel.
"""

import keyword
import re
from dataclasses import replace

from opwright.backends.ascend import cpp
from opwright.backends.ascend.attributes import OpAttribute
from opwright.backends.ascend.interface import Interface, Tensor
from opwright.backends.ascend.prototype import Prototype
from opwright.errors import ArgumentError

# What the first phase declares or uses beside its parameters.
_IN_ACLNN = """aclInExecutor aclOpExecutor aclTensor aclTensorList aclnnStatus attrDesc dfxId executor executorSpace
inContWorkspaceSize inUnContTensors inputDesc kNnopbaseBool kNnopbaseFloat kNnopbaseInt kNnopbaseString nnopExecutor
opType outputDesc socNameList socNameListLen socSupportList socSupportListLen strlen supportList tilingId timeStamp
unContTensors contTensors viewcopyExecutor viewcopyWsSize workspaceSize"""
# The same for the Python, in which an attribute is a parameter and the kernel's entry is a function of the module.
_IN_PYTHON = """AscendCLogLevel CommonUtility DTYPE_MAP OpInfo PYF_PATH RuntimeError add_dtype_fmt_option_single arg
attr compile_op enumerate get_code_channel get_current_build_config get_dtype_fmt_options get_kernel_source
get_shortsoc_compile_option get_soc_spec get_src_file_from_dict isinstance kernel_name len list locals os re set shutil
tuple"""
# An op type names a class that derives from OpDef and one that derives from Operator, and follows "aclnn".
_IN_CLASSES = "AICore Attr AscendString Input OpAICoreConfig OpDef Operator Output Status Tensor TensorDesc TensorType"

PYTHON_NAMES = frozenset({*keyword.kwlist, *_IN_PYTHON.split()})

Part = Tensor | OpAttribute


def aclnn_name(interface: Interface, part: Part) -> str:
    """The name of a tensor's or an attribute's parameter in the generated first phase."""
    name = cpp.camel(part.name)
    if isinstance(part, OpAttribute):
        is_optional = part.declared.type in (str, list) and part.declares_default
    else:
        is_optional = part.is_optional
        if part not in interface.inputs:
            name = "out" if len(interface.outputs) == 1 else f"{name}Out"
        elif part in interface.outputs:
            name += "Ref"
    return f"{name}Optional" if is_optional else name


def usable(interface: Interface, prototype: Prototype) -> tuple[Prototype, dict[str, str]]:
    """`prototype` with another name for each that would break the generated code, and each old name's replacement.

    A name that the prototype itself gives is refused instead.
    """
    if interface.op_type in _IN_CLASSES.split():
        raise ArgumentError(
            f"op_type: CANN's own code has the name {interface.op_type}. Give another, such as My{interface.op_type}."
        )
    sides: dict[str, tuple[list[Part], object]] = {
        "input": ([*interface.inputs], prototype.inputs),
        "attribute": ([*interface.attributes], prototype.attributes),
        "output": ([*interface.results], prototype.outputs),
    }
    renamed: dict[str, str] = {}
    for side, (parts, given) in sides.items():
        for part in parts:
            if not _breaks(interface, part):
                continue
            renamed[part.name] = _replacement(interface, part, side, set(renamed.values()))
            if given is not None:
                raise ArgumentError(
                    f"{side}s: the name {part.name} would break the code that CANN's build generates from the "
                    f"prototype. Give another, such as {renamed[part.name]}."
                )
    return _with_names(interface, prototype, renamed) if renamed else prototype, renamed


def _breaks(interface: Interface, part: Part) -> bool:
    if part.name.endswith("_"):  # the generator reads past the end, and writes a NUL
        return True
    if isinstance(part, OpAttribute):
        if part.name in PYTHON_NAMES or (part.name == "impl_mode" and part.declared.type is not str):
            return True
    elif part not in interface.inputs:
        return False  # an input or an attribute that clashes with an output's parameter gives way
    name = aclnn_name(interface, part)
    if isinstance(part, Tensor) and part not in interface.outputs and name.endswith("Ref"):
        return True  # it would be taken for an input that is updated in place
    others = [aclnn_name(interface, other) for other in interface.parameters if other != part]
    taken = {*cpp.RESERVED, *_IN_ACLNN.split(), *others, *(f"{other}Def" for other in others)}
    return name in taken or bool(re.fullmatch(r"tmp\d+", name))


def _replacement(interface: Interface, part: Part, side: str, chosen: set[str]) -> str:
    taken = {cpp.camel(name).lower() for name in (*chosen, *(other.name for other in interface.parameters))}
    name = f"{part.name.rstrip('_')}_{side}"
    while cpp.camel(name).lower() in taken:
        name += "2"
    return name


def _with_names(interface: Interface, prototype: Prototype, renamed: dict[str, str]) -> Prototype:
    def new(name: str) -> str:
        return renamed.get(name, name)

    outputs = {new(t.name): new(t.name) if t in interface.inputs else t.source for t in interface.outputs}
    return replace(
        prototype,
        inputs={new(tensor.name): tensor.source for tensor in interface.inputs},
        outputs=outputs,
        attributes={new(attr.name): attr.declared.name for attr in interface.attributes},
        defaults={new(name): value for name, value in (prototype.defaults or {}).items()},
        optional=[new(name) for name in prototype.optional],
    )
