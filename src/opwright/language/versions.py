"""An operator's traces and kernels, kept apart for each state of what its function reads from outside."""

import threading
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, Generic, Protocol, Self, TypeVar

from opwright.language.captures import Captures

_MOST_KEPT = 16


class Renewable(Protocol):
    def renewed(self) -> Self:
        """Itself, if tracing again now gives the programs that it has. Otherwise a new version."""


_Version = TypeVar("_Version", bound=Renewable)


class Versions(Generic[_Version]):
    def __init__(self, name: str, function: Callable[..., Any] | None, first: Callable[[], _Version]) -> None:
        """`function` is None if nothing that changes can affect the traces."""
        self._name, self._function, self._first = name, function, first
        self._kept: OrderedDict[Hashable, tuple[Captures, _Version]] = OrderedDict()
        self._latest: tuple[Captures, _Version] | None = None
        self._made, self._is_renewing = 1, False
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
            if self._latest and self._is_renewing:  # the function calls its own operator
                return self._latest[1]
            now = Captures(self._function)
            if now.key in self._kept:
                version = self._kept[now.key][1]
            elif self._latest:
                version = self._renewed(self._latest[1])
                now = Captures(self._function)
            else:
                version = self._first()
            self._keep(now, version)
            return version

    def has_traced(self, version: _Version) -> None:
        """The new trace is known to hold only for the present state.

        What the function itself has changed meanwhile, such as a cache or a counter, is part of that.
        """
        with self._lock:
            if self._latest is not None and self._latest[1] is version:
                self._kept = OrderedDict((key, pair) for key, pair in self._kept.items() if pair[1] is not version)
                self._keep(Captures(self._function), version)

    def _keep(self, captures: Captures, version: _Version) -> None:
        self._latest = self._kept[captures.key] = captures, version
        self._kept.move_to_end(captures.key)
        if len(self._kept) > _MOST_KEPT:
            self._kept.popitem(last=False)

    def _renewed(self, old: _Version) -> _Version:
        self._is_renewing = True
        try:
            version = old.renewed()
        finally:
            self._is_renewing = False
        if version is not old:
            self._made += 1
            if self._made == _MOST_KEPT:
                warnings.warn(
                    f"{self._name} has been compiled {_MOST_KEPT} times, because a value that it reads from outside "
                    "keeps changing. Pass that value as an attribute or an ow.Scalar, which never recompiles.",
                    stacklevel=2,
                )
        return version
