"""Makes equal values one object, so that comparing deep ones takes a single step."""

import threading
import weakref
from typing import Any

_instances: weakref.WeakValueDictionary[tuple[object, ...], Any] = weakref.WeakValueDictionary()
_lock = threading.RLock()


class Interned(type):
    """A metaclass that gives one instance for equal fields. The fields must be passed by position."""

    def __call__(cls, *fields: object) -> Any:
        # As text, -0.0 differs from 0.0 and NaN equals itself.
        key = (cls, *(field.hex() if isinstance(field, float) else field for field in fields))
        with _lock:
            instance = _instances.get(key)
            if instance is None:
                instance = _instances[key] = super().__call__(*fields)
        return instance
