"""Reads safetensors. Its library cannot give bfloat16 to NumPy, and the format is only JSON before the data."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

DTYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}


class Tensor(NamedTuple):
    name: str
    shape: list[int]
    dtype: str
    file: Path
    offset: int

    def stored(self) -> NDArray[Any]:
        return np.fromfile(self.file, DTYPES[self.dtype], math.prod(self.shape), offset=self.offset).reshape(self.shape)


def tensors_in(file: Path) -> Iterator[Tensor]:
    with file.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()
    for name, entry in header.items():
        if name != "__metadata__":
            yield Tensor(name, entry["shape"], entry["dtype"], file, start + entry["data_offsets"][0])


def widened(stored: NDArray[Any]) -> NDArray[np.float32]:
    if stored.dtype == np.uint16:  # bfloat16 is the upper half of a float32
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32, copy=False)
