"""An operator's traces and kernels, kept apart for each state of what its function reads from outside."""

import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Generic, TypeVar

from opwright.lang.surroundings import Surroundings

_MOST_KEPT = 16

_Version = TypeVar("_Version")


class Versions(Generic[_Version]):
    """`make` gives a version that has traced nothing yet."""

    def __init__(self, name: str, function: Callable[..., Any], make: Callable[[], _Version]) -> None:
        self._name, self._function, self._make = name, function, make
        self._kept: OrderedDict[Hashable, tuple[Surroundings, _Version]] = OrderedDict()
        self._latest: tuple[Surroundings, _Version] | None = None
        self._made = 0
        self._lock = threading.RLock()

    @property
    def is_settled(self) -> bool:
        """Whether the function reads nothing that can change, so that it will never have another version."""
        return self._latest is not None and not self._latest[0].can_change

    def current(self) -> _Version:
        latest = self._latest
        if latest is not None and latest[0].is_unchanged():
            return latest[1]
        with self._lock:
            now = Surroundings(self._function)
            version = self._kept[now.key][1] if now.key in self._kept else self._new()
            self._keep(now, version)
            return version

    def has_traced(self, version: _Version) -> None:
        """What the function itself changes while it is traced, such as a cache or a counter, is no reason to trace."""
        with self._lock:
            if self._latest is not None and self._latest[1] is version:
                self._keep(Surroundings(self._function), version)

    def _keep(self, surroundings: Surroundings, version: _Version) -> None:
        self._latest = self._kept[surroundings.key] = surroundings, version
        self._kept.move_to_end(surroundings.key)
        if len(self._kept) > _MOST_KEPT:
            self._kept.popitem(last=False)

    def _new(self) -> _Version:
        self._made += 1
        if self._made == _MOST_KEPT:
            warnings.warn(
                f"{self._name} has been compiled {_MOST_KEPT} times, because a value that it reads from outside keeps "
                "changing. Pass that value as an attribute or an ow.Scalar, which never recompiles.",
                stacklevel=2,
            )
        return self._make()
