"""The engine behind `Upscaler` and `Interpolator`: single frames, and streams of them in order."""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from numpy.typing import ArrayLike

from . import _native
from ._arrays import Format, Outputs, Picture, checked, rows
from ._options import encoded
from ._waiting import interruptible, pass_on_warnings

# Each format holds memory on the device, and a folder of photographs can have any number.
KEPT_FILTERS = 4


class Filter:
    """The engine for pictures of one format."""

    def __init__(self, options: str, format: Format) -> None:
        height, width, *channels = format.shape
        shape = (height, width, channels[0] if channels else 1)
        self.monitor = monitor = _native.Monitor()
        self.native = interruptible(lambda: _native.Filter(options, shape, format.sample, monitor), monitor)
        self.outputs = Outputs(Format((*self.native.size(), *channels), format.sample))

    def render(self, number: int, sources: Sequence[Picture]) -> Picture:
        output = self.outputs.new()
        self.native.render(number, [rows(source) for source in sources], rows(output))
        return output

    def between(self, pair: Sequence[Picture], time: float) -> Picture:
        output = self.outputs.new()
        self.native.between([rows(source) for source in pair], time, rows(output))
        return output

    def tasks(self, pictures: Iterator[Picture]) -> Iterator[Callable[[], Picture]]:
        """The work for each output frame of a clip. Past the clip's end, its last picture stands in."""
        held: deque[Picture] = deque()
        count = 0
        for number in itertools.count():
            start, own, end = self.native.sources(number)
            for picture in itertools.islice(pictures, max(end - count, 0)):
                held.append(picture)
                count += 1
            if own >= count:
                return
            while len(held) > count - min(start, own):
                held.popleft()
            yield partial(self.render, number, [held[min(index - count, -1)] for index in range(start, end)])


class Engine:
    """A filter for each format that was used lately."""

    def __init__(self, options: Mapping[str, object]) -> None:
        self.options = encoded(options)
        self.lock = threading.RLock()
        self.filters: dict[Format, Filter] = {}

    def filter(self, format: Format) -> Filter:
        with self.lock:
            found = self.filters.pop(format) if format in self.filters else Filter(self.options, format)
            self.filters[format] = found
            if len(self.filters) > KEPT_FILTERS:
                del self.filters[next(iter(self.filters))]
            return found

    def map(self, pictures: Iterable[ArrayLike], threads: int) -> Iterator[Picture]:
        pending: deque[tuple[Filter, Future[Picture]]] = deque()

        def oldest() -> Picture:
            filter, outcome = pending.popleft()
            try:
                return outcome.result()
            finally:
                pass_on_warnings(filter.monitor)

        pool = ThreadPoolExecutor(threads, "upframe")
        try:
            for format, clip in itertools.groupby(map(checked, pictures), Format.of):
                filter = self.filter(format)
                for task in filter.tasks(clip):
                    pending.append((filter, pool.submit(task)))
                    # Some wait their turn, so that no thread is idle while the caller has a result.
                    if len(pending) > threads + threads // 2:
                        yield oldest()
            while pending:
                yield oldest()
        finally:
            pool.shutdown(cancel_futures=True)
