"""Whole jobs, from files to files."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Unpack

from . import _native
from ._options import JobOptions, Path, encoded
from ._waiting import interruptible


@dataclass(frozen=True)
class Progress:
    """How far the current file has come. `total_frames` is an estimate, and `remaining` is in seconds."""

    frames: int
    total_frames: int | None
    fps: float
    remaining: float | None
    compiling: bool


@dataclass(frozen=True)
class Summary:
    """What a job did. Of its `frames`, some were made by an earlier run, and some repeat the frame before."""

    frames: int
    resumed_frames: int
    reused_frames: int
    seconds: float


def upscale(
    input: Path,
    output: Path,
    *,
    progress: Callable[[Progress], object] | None = None,
    **options: Unpack[JobOptions],
) -> Summary:
    """Does what `upframe INPUT -o OUTPUT` does, with its long options as keywords.

    `progress` is called on this thread, up to ten times a second. Ctrl-C, or an exception from `progress`, stops the
    job and is then raised. A job that was stopped resumes when it is run again.
    """
    monitor, table = _native.Monitor(), encoded(options)

    def report() -> None:
        if progress is not None and (fields := monitor.take_progress()):
            progress(Progress(*fields))

    return Summary(*interruptible(lambda: _native.run_job(input, output, table, monitor), monitor, report))
