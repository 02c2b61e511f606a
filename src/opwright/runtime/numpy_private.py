"""Every private name of NumPy's that Opwright uses, and what native code assumes about NumPy 2's C structures."""

import pkgutil

import numpy as np

C_API = "numpy._core.multiarray:_ARRAY_API"
NEW_FROM_DESCR = 94  # the index of `PyArray_NewFromDescr` in that table

# The offsets of fields in bytes, in `PyArrayObject_fields` and in `PyArray_Descr`.
_HEAD = object.__basicsize__
ARRAY_FIELDS = {
    "data": _HEAD,
    "nd": _HEAD + 8,
    "dims": _HEAD + 16,
    "strides": _HEAD + 24,
    "descr": _HEAD + 40,
    "flags": _HEAD + 48,
}
DESCR_FIELDS = {"byteorder": _HEAD + 10, "type_num": _HEAD + 12, "elsize": _HEAD + 24}
WRITEABLE = 0x400  # among an array's flags


def c_api() -> object:
    """The capsule that holds the table of NumPy's C functions."""
    try:
        return pkgutil.resolve_name(C_API)
    except (ImportError, AttributeError) as error:
        path = C_API.replace(":", ".")
        raise ImportError(
            f"Opwright needs {path}, which NumPy {np.__version__} does not have. Install another version of either."
        ) from error
