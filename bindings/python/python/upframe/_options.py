"""Keywords: the command line's long options, with `_` for `-`. Its own parser reads their values."""

import json
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from fractions import Fraction
from typing import Literal, TypeAlias, TypedDict

import numpy as np

Path: TypeAlias = str | os.PathLike[str]
Models: TypeAlias = Path | Sequence[Path]
Ratio: TypeAlias = str | float | Fraction
Time: TypeAlias = str | float | timedelta
Tracks: TypeAlias = str | int | Sequence[str | int]


class SharedOptions(TypedDict, total=False):
    scene_threshold: float | Literal["off"] | None
    offline: bool
    device: str | int | Sequence[int] | None
    workers: int | None
    tile: int | None
    vram: str | int | None
    precision: Literal["f16", "f32"] | None
    kernels: Literal["auto", "matrix", "portable"] | None


class UpscalerOptions(SharedOptions, total=False):
    scale: float | None
    size: str | tuple[int, int] | None
    strength: float | None
    grain: float | Literal["keep"] | None
    colour_fix: bool | None
    color_fix: bool | None
    clip: bool


class InterpolatorOptions(SharedOptions, total=False):
    half_flow: bool


class JobOptions(UpscalerOptions, InterpolatorOptions, total=False):
    model: Models | None
    fit: Literal["pad", "crop"] | None
    dedup: bool
    no_colour_fix: bool
    no_color_fix: bool
    colour: Literal["auto", "source", "bt709"] | None
    color: Literal["auto", "source", "bt709"] | None
    tonemap: bool
    fps: Ratio | None
    slow: Ratio | None
    interp_model: Path | None
    start: Time | None
    duration: Time | None
    deinterlace: Literal["auto", "on", "off", "ivtc"] | None
    field_order: Literal["top", "bottom"] | None
    half_rate: bool
    aspect: Ratio | None
    crop: str | None
    filter: str | None
    hwaccel: str | None
    input_fps: Ratio | None
    preset: Path | Sequence[Path] | None
    codec: str | None
    crf: float | None
    pix_fmt: str | None
    encoder_option: Mapping[str, str | float] | None
    audio: Tracks | None
    audio_codec: str | None
    subtitles: Tracks | None
    burn: str | int | None
    no_audio: bool
    no_subtitles: bool
    extension: str | None
    chunk_frames: int | None
    encoders: int | None
    overwrite: bool


def _plain(value: object) -> object:
    match value:
        case os.PathLike():
            return os.fsdecode(value)
        case Fraction():
            return str(value)
        case timedelta():
            return value.total_seconds()
        case np.generic():
            return value.item()
        case Mapping():
            return dict(value)
    raise TypeError(f"an option cannot be of type {type(value).__name__}")


def encoded(options: Mapping[str, object]) -> str:
    """The options as the engine's JSON."""
    table = {}
    for name, value in options.items():
        match name, value:
            case "size", (width, height):
                value = f"{width}x{height}"
            case "device", [*numbers]:
                value = ",".join(map(str, numbers))
            # To the parser, a switch that is off is one that is not given.
            case (("colour_fix" | "color_fix"), False):
                name, value = "no_colour_fix", True
            # JSON has no numbers that are not finite, and the parser names the option that has one.
            case _, float():
                value = np.format_float_positional(value, trim="-")
        table[name] = value
    return json.dumps(table, default=_plain)
