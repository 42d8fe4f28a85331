"""Pictures as numpy arrays: checking them, showing them to the engine, and memory for its results."""

from collections import deque
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import UsageError

Picture: TypeAlias = NDArray[Any]

SAMPLES = ("uint8", "uint16", "float16", "float32")
# A steady stream returns one block for each that it takes.
SPARE_BLOCKS = 4


class Format(NamedTuple):
    shape: tuple[int, ...]
    sample: str

    @classmethod
    def of(cls, picture: Picture) -> "Format":
        return cls(picture.shape, picture.dtype.name)


def checked(value: ArrayLike) -> Picture:
    picture = np.asarray(value)
    if picture.dtype.name not in SAMPLES:
        given = picture.dtype if isinstance(value, np.ndarray) else type(value).__name__
        raise TypeError(f"a picture must be an array of {', '.join(SAMPLES[:-1])} or {SAMPLES[-1]}, not {given}")
    has_channels = picture.ndim == 2 or picture.ndim == 3 and picture.shape[2] <= 4
    if not has_channels or not all(0 < side < 2**32 for side in picture.shape):
        raise UsageError(f"a picture must be height x width, or that x 1 to 4 channels, not {picture.shape}")
    return picture


def rows(picture: Picture) -> NDArray[np.uint8]:
    """The picture as rows of bytes. It is copied unless each row is in one piece and they run downwards."""
    row = picture[0]
    if not (picture.dtype.isnative and row.flags.c_contiguous and picture.strides[0] >= row.nbytes):
        picture = np.ascontiguousarray(picture, picture.dtype.name)
    return picture.reshape(len(picture), -1).view(np.uint8)


class Outputs:
    """Arrays of one format. Their memory is used again, because a 4K frame of new memory costs 6,000 page faults."""

    def __init__(self, format: Format) -> None:
        self.format = format
        self.spare: deque[Picture] = deque(maxlen=SPARE_BLOCKS)

    def new(self) -> Picture:
        try:
            block = self.spare.pop()
        except IndexError:
            block = np.empty(*self.format)
        return np.asarray(_Loan(block, self.spare))


class _Loan:
    """The base of an array. It lives as long as that array or any view of it, and then returns the memory."""

    def __init__(self, block: Picture, spare: deque[Picture]) -> None:
        self.block, self.spare = block, spare
        self.__array_interface__ = block.__array_interface__

    def __del__(self) -> None:
        self.spare.append(self.block)
