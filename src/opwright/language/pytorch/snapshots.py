"""What a function can assign to outside itself, so that what it leaves there while it is traced can be undone."""

import contextlib
import types
from collections.abc import Callable
from typing import Any

from opwright.language.captures import Captures
from opwright.runtime.torch_private import MODULE_TENSORS

_EMPTY = object()


class Snapshot:
    def __init__(self, function: Callable[..., Any]) -> None:
        captures = Captures(function)
        met: list[Any] = [*captures.objects, *captures.holders]
        instances = [vars(each) for each in met if _has_state(each)]
        layers = [own[name] for own in instances for name in MODULE_TENSORS if name in own]
        holders = {id(each): each for each in (*met, *instances, *layers)}.values()
        self._before = [(each, _entries(each)) for each in holders if isinstance(each, dict | list | types.CellType)]
        self._caches = [(each, each.cache_info().misses) for each in met if hasattr(type(each), "cache_clear")]

    def new_values(self) -> list[object]:
        pairs = ((_entries(holder), before) for holder, before in self._before)
        return [value for now, before in pairs for key, value in now.items() if value is not before.get(key, _EMPTY)]

    def clear_caches(self) -> None:
        """Clears each `functools` cache that has gained an entry, since one entry alone cannot be taken out."""
        for cache, misses in self._caches:
            if cache.cache_info().misses != misses:
                cache.cache_clear()

    def restore(self) -> None:
        for holder, before in self._before:
            if isinstance(holder, list):
                holder[:] = before.values()
            elif isinstance(holder, dict):
                for key in holder.keys() - before.keys():
                    del holder[key]
                holder.update(before)
            elif before:
                holder.cell_contents = before[0]


def _has_state(value: object) -> bool:
    return not isinstance(value, type) and isinstance(getattr(value, "__dict__", None), dict)


def _entries(holder: Any) -> dict[Any, object]:
    if isinstance(holder, types.CellType):
        with contextlib.suppress(ValueError):
            return {0: holder.cell_contents}
        return {}
    return dict(holder) if isinstance(holder, dict) else dict(enumerate(holder))
