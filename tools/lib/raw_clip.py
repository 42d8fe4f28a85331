"""A VapourSynth source for tests and benchmarks, since VapourSynth itself has none."""

import ctypes
from collections.abc import Callable
from typing import Any

import vapoursynth as vs


def raw_clip(
    path: str, format: int, width: int, height: int, properties: Callable[[int], dict[str, Any]] = lambda number: {}
) -> vs.VideoNode:
    """The planes in a file, at 24 frames a second. All are read at once."""
    blank = vs.core.std.BlankClip(format=format, width=width, height=height, fpsnum=24)
    frames: list[vs.VideoFrame] = []
    with open(path, "rb") as file:
        while file.peek(1):
            frame = blank.get_frame(0).copy()
            for plane in range(frame.format.num_planes):
                rows, samples = frame[plane].shape
                start, length = frame.get_write_ptr(plane).value, samples * frame.format.bytes_per_sample
                for row in range(rows):
                    file.readinto((ctypes.c_char * length).from_address(start + row * frame.get_stride(plane)))
            frame.props.update(properties(len(frames)))
            frames.append(frame)
    blank = blank.std.BlankClip(length=len(frames), keep=True)
    return blank.std.ModifyFrame(blank, lambda n, f: frames[n])
