"""What `x.dtype` gives. It is NumPy's dtype, unless the code can see PyTorch's, which NumPy's never equals."""

import dis
import functools
import itertools
import types
from typing import Any, cast

from opwright import dtypes
from opwright.dtypes import DType
from opwright.language.trace import current, is_authors, is_tracing, mistake


class _EverySpelling:
    """A dtype that equals each spelling of itself. NumPy takes it for a dtype, by its attribute of that name."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype

    def __eq__(self, other: object) -> bool:
        named = dtypes.parse(other)
        return bool(self.dtype == (other if named is None else named))

    def __hash__(self) -> int:
        if is_tracing() and any(map(_is_of_pytorch, current().reachable())):
            raise mistake(
                "a set or a dict cannot match a tensor's dtype with PyTorch's dtypes.",
                "Compare with ==, test with `in` on a tuple, or use x.dtype.name as the key.",
            )
        return hash(self.dtype)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.dtype)  # for isinstance

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dtype, name)

    def __str__(self) -> str:
        return str(self.dtype)

    def __repr__(self) -> str:
        return repr(self.dtype)


_with_every_spelling = functools.cache(_EverySpelling)


def as_seen_from(frame: types.FrameType, dtype: DType) -> DType:
    """`dtype`, for the code that runs in `frame`."""
    if not (is_authors(frame) and is_tracing() and any(map(_may_spell_otherwise, current().reachable()))):
        return dtype
    if any(_tests_identity(code) for code in current().reachable() if isinstance(code, types.CodeType)):
        raise mistake(
            "this reads a tensor's dtype, and `is` would tell that from PyTorch's dtype of the same name.",
            "Write == for `is`, and != for `is not`. Both may stay before None.",
        )
    return cast("DType", _with_every_spelling(dtype))


def _may_spell_otherwise(value: object) -> bool:
    """Whether it is, or may give, a name for a dtype that NumPy does not know."""
    if isinstance(value, types.CodeType):
        return _is_of_pytorch(value) or any(map(_may_spell_otherwise, value.co_consts))
    if isinstance(value, str | tuple | frozenset):
        words = [value] if isinstance(value, str) else [word for word in value if isinstance(word, str)]
        return any(map(_is_an_alias, words))
    return _is_of_pytorch(value)


def _is_an_alias(word: str) -> bool:
    dtype = dtypes.parse(word)
    return dtype is not None and dtype.name != word


def _is_of_pytorch(value: object) -> bool:
    """Whether it is one of PyTorch's dtypes, or may give one."""
    if isinstance(value, types.CodeType):
        return "torch" in value.co_names
    module = value.__name__ if isinstance(value, types.ModuleType) else type(value).__module__
    return module.partition(".")[0] == "torch"


def _tests_identity(code: types.CodeType) -> bool:
    """Whether `is` stands between two plain names or attributes, one of which seems to be a dtype."""
    steps = list(dis.get_instructions(code))
    for place, step in enumerate(steps):
        if step.opname == "IS_OP" and steps[place - 1].opname != "LOAD_CONST":
            loads = itertools.takewhile(lambda load: load.opname.startswith("LOAD_"), reversed(steps[:place]))
            if any("dtype" in str(load.argval).lower() or dtypes.parse(load.argval) is not None for load in loads):
                return True
    return False
