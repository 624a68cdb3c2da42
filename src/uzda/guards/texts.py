"""Data as one text, so that a check sees each value beside its key, and a mask lands on the right value."""

import asyncio
from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple, TypeVar

from uzda.data import as_text
from uzda.types import Json

T = TypeVar("T")


async def searched(text: str, work: Callable[[], T], *, slow: bool) -> T:
    """Does `work` on `text`, in a thread if it would hold up other runs."""
    return await asyncio.to_thread(work) if slow or len(text) > 50_000 else work()


class Patch(NamedTuple):
    start: int
    end: int
    text: str


def patched(text: str, patches: Iterable[Patch]) -> str:
    pieces, at = [], 0
    for start, end, new in sorted(patches):
        pieces += [text[at:start], new] if start >= at else []
        at = max(at, end)
    return "".join([*pieces, text[at:]])


class Flat:
    def __init__(self, value: Json) -> None:
        self.value = value
        self._pieces: list[str] = []
        self._starts: list[int] = []
        self._size = 0

    @cached_property
    def text(self) -> str:
        """Made on first need. `patched` takes places in it."""
        if isinstance(self.value, str):
            return self.value
        _rebuilt(self.value, self._take)
        return "".join(self._pieces)

    def _take(self, leaf: Json, is_key: bool) -> Json:
        self._starts.append(self._size + 1)
        self._pieces.append(f'"{as_text(leaf)}"{": " if is_key else chr(10)}')
        self._size += len(self._pieces[-1])
        return leaf

    def patched(self, patches: Iterable[Patch]) -> Json:
        if isinstance(self.value, str):
            return patched(self.value, patches)
        if not self.text:
            return self.value
        by_leaf: dict[int, list[Patch]] = {}
        for start, end, text in patches:
            first = max(bisect_right(self._starts, start) - 1, 0)
            for leaf in range(first, bisect_right(self._starts, max(end - 1, start))):
                at = self._starts[leaf]
                by_leaf.setdefault(leaf, []).append(Patch(max(start - at, 0), end - at, text))
        numbers = iter(range(len(self._starts)))

        def mend(leaf: Json, is_key: bool) -> Json:
            own = [it for it in by_leaf.get(next(numbers), ()) if it.start <= len(as_text(leaf))]
            return patched(as_text(leaf), own) if own else leaf

        return _rebuilt(self.value, mend)


def _rebuilt(value: Json, change: Callable[[Json, bool], Json]) -> Json:
    if isinstance(value, list):
        return [_rebuilt(it, change) for it in value]
    if not isinstance(value, dict):
        return change(value, False)
    made: Json = {}
    for key, it in value.items():
        key = change(key, True)
        made[f"{key} ({len(made)})" if key in made else key] = _rebuilt(it, change)  # two keys may be masked alike
    return made
