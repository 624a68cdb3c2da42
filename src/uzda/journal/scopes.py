"""Things by the scopes that they happened in, which are the beginnings of their steps' names."""

from collections import defaultdict
from typing import Generic, TypeVar

T = TypeVar("T")


class ByScope(Generic[T]):
    """Most runs never ask, so things are sorted in only when one does."""

    def __init__(self) -> None:
        self._new: list[tuple[str, T]] = []
        self._under: defaultdict[str, list[T]] = defaultdict(list)

    def add(self, step: str, thing: T) -> None:
        self._new.append((step, thing))

    def under(self, scope: str) -> list[T]:
        """Those at `scope` or within it, in order."""
        for step, thing in self._new:
            while step:
                self._under[step].append(thing)
                step = step.rpartition("/")[0]
        self._new.clear()
        return self._under.get(scope, [])
