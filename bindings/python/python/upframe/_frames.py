"""Upscaling and interpolating numpy arrays."""

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Unpack

from numpy.typing import ArrayLike

from ._arrays import Format, Picture, checked
from ._engine import Engine
from ._errors import UsageError
from ._options import InterpolatorOptions, Models, Path, UpscalerOptions
from ._waiting import pass_on_warnings

# Enough to keep a GPU at work while other threads copy frames to it and from it.
THREADS = 8
# Models are loaded for a format. With this one, a wrong name shows before the first picture.
TRIAL = Format((64, 64, 3), "uint8")


class _Frames:
    def __init__(self, own: Mapping[str, object], options: Mapping[str, object], known: Iterable[str]) -> None:
        if unknown := sorted(options.keys() - known):
            raise UsageError(f"{type(self).__name__} has no option {unknown[0]}; it has {', '.join(sorted(known))}")
        self._engine = Engine({**own, **options})
        # With a size, the picture decides which of a model's scales to load.
        if options.get("size") is None:
            self._engine.filter(TRIAL)

    def map(self, pictures: Iterable[ArrayLike], *, threads: int = THREADS) -> Iterator[Picture]:
        """Takes the frames of a clip and yields the results in order, working on several at once.

        It reads ahead, so an array must not be filled again after it was given.
        """
        if operator.index(threads) < 1:
            raise UsageError("threads must be 1 or more")
        return self._engine.map(iter(pictures), threads)


class Upscaler(_Frames):
    """Upscales arrays of height x width, or of that x channels: grey, grey and alpha, RGB or RGBA.

    Samples are uint8, uint16, or float16 or float32 from 0 to 1. A result has its source's channels and type.
    Any number of threads may use one upscaler at once.
    """

    def __init__(self, model: Models | None = None, **options: Unpack[UpscalerOptions]) -> None:
        """`model` is a name, a file or a list of them to run in order. By default it is the built-in one."""
        super().__init__({"model": model}, options, UpscalerOptions.__optional_keys__)

    def __call__(self, picture: ArrayLike) -> Picture:
        """Upscales one picture. A model that reads several frames gets it for each."""
        source = checked(picture)
        filter = self._engine.filter(Format.of(source))
        try:
            return next(filter.tasks(iter([source])))()
        finally:
            pass_on_warnings(filter.monitor)


class Interpolator(_Frames):
    """Makes frames between frames. It takes the same arrays as `Upscaler`, and blends nothing across a scene cut."""

    def __init__(self, model: Path | None = None, factor: int = 2, **options: Unpack[InterpolatorOptions]) -> None:
        """`model` is a name, a file or a folder. `map` yields `factor` frames for each that it takes."""
        if operator.index(factor) < 2:
            raise UsageError("factor must be 2 or more")
        super().__init__({"interp_model": model, "fps": f"{factor}x"}, options, InterpolatorOptions.__optional_keys__)

    def __call__(self, first: ArrayLike, second: ArrayLike, time: float = 0.5) -> Picture:
        """The frame at a time from 0, which is the first, to 1, which is the second."""
        pair = [checked(first), checked(second)]
        format, other = map(Format.of, pair)
        if format != other:
            raise UsageError(f"the frames differ: {format.shape} of {format.sample}, {other.shape} of {other.sample}")
        filter = self._engine.filter(format)
        try:
            return filter.between(pair, time)
        finally:
            pass_on_warnings(filter.monitor)
