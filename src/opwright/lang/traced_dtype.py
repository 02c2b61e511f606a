"""What `x.dtype` gives. It is NumPy's dtype, unless the code can see PyTorch's, which NumPy's never equals."""

import dis
import itertools
import types
from typing import Any, NoReturn, cast

from opwright import dtypes
from opwright.dtypes import DType
from opwright.lang.trace import current, is_authors, is_tracing, mistake


class _EverySpelling:
    """A dtype that equals each spelling of itself. NumPy takes it for a dtype, by its attribute of that name."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype

    def __eq__(self, other: object) -> bool:
        named = dtypes.parse(other)
        return bool(self.dtype == (other if named is None else named))

    def __hash__(self) -> NoReturn:
        raise mistake(
            "a set or a dict cannot match a tensor's dtype with PyTorch's dtypes or with other names for it.",
            "Compare with ==, test with `in` on a tuple, or use x.dtype.name as the key.",
        )

    def __getattr__(self, name: str) -> Any:
        return getattr(self.dtype, name)

    def __str__(self) -> str:
        return str(self.dtype)

    def __repr__(self) -> str:
        return repr(self.dtype)


def as_seen_from(frame: types.FrameType, dtype: DType) -> DType:
    """`dtype`, for the code that runs in `frame`."""
    if not (is_authors(frame) and is_tracing() and any(map(_may_spell_otherwise, current().reach()))):
        return dtype
    if any(_tests_identity(code) for code in current().reach() if isinstance(code, types.CodeType)):
        raise mistake(
            "this reads a tensor's dtype, and `is` would tell that from PyTorch's dtype of the same name.",
            "Write == for `is`, and != for `is not`. Both may stay before None.",
        )
    return cast("DType", _EverySpelling(dtype))


def _may_spell_otherwise(value: object) -> bool:
    """Whether it is, or may give, a name for a dtype that NumPy does not know."""
    if isinstance(value, types.CodeType):
        return "torch" in value.co_names or any(map(_may_spell_otherwise, value.co_consts))
    if isinstance(value, str | tuple | frozenset):
        words = [value] if isinstance(value, str) else [word for word in value if isinstance(word, str)]
        return any((named := dtypes.parse(word)) is not None and named.name != word for word in words)
    module = value.__name__ if isinstance(value, types.ModuleType) else type(value).__module__
    return module.partition(".")[0] == "torch"


def _tests_identity(code: types.CodeType) -> bool:
    steps = itertools.pairwise(dis.get_instructions(code))
    return any(step.opname == "IS_OP" and before.opname != "LOAD_CONST" for before, step in steps)
