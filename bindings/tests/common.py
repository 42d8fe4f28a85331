"""Clips, and what the command line makes of them."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["UPFRAME_TEST_BUILD"])
PLUGIN = BUILD / "libupframe_vapoursynth.so"
WIDTH, HEIGHT = 32, 24
# Frames in the clip, and in its first scene.
FRAMES, FIRST_SCENE = 7, 4


def run(*command, status=0):
    # The limit only turns a hang into a failure.
    outcome = subprocess.run(list(map(str, command)), capture_output=True, timeout=600)
    assert outcome.returncode == status, outcome.stderr.decode()
    return outcome


def python(program, status=0):
    return run(sys.executable, "-c", program, status=status)


def ffmpeg(arguments):
    return run("ffmpeg", "-nostdin", "-v", "error", "-y", *shlex.split(arguments)).stdout


def command(arguments):
    return run(BUILD / "upframe", *shlex.split(arguments))


def pictures():
    """RGBA from 0 to 1: waves that move, and then a cut to darker ones that run the other way."""
    time, y, x, channel = np.ogrid[:FRAMES, :HEIGHT, :WIDTH, :4]
    first = 0.7 + 0.25 * np.sin((x + time) / 4 + y / 9 + channel)
    second = 0.25 + 0.2 * np.sin((y + time) / 3 - x / 11 + 2 * channel)
    return np.where(time < FIRST_SCENE, first, second)


def levels(samples, dtype=np.uint8):
    return np.round(samples * np.iinfo(dtype).max).astype(dtype)


def write_clip(pixel_format, tags="", rate=24):
    """Writes the pictures as `in.mkv`."""
    levels(pictures(), np.uint16).tofile("in.rgba")
    source = f"-f rawvideo -pix_fmt rgba64le -s {WIDTH}x{HEIGHT} -r {rate} -i in.rgba"
    ffmpeg(f"{source} -pix_fmt {pixel_format} {tags} -c:v ffv1 in.mkv")


def decoded(file, pixel_format=None):
    conversion = f"-pix_fmt {pixel_format}" if pixel_format else ""
    return ffmpeg(f"-i {file} -fps_mode passthrough {conversion} -f rawvideo -")


def by_command(options, pixel_format=None):
    """The command line's frames for `in.mkv`."""
    command(f"in.mkv -o expected.mkv -y -c ffv1 --deinterlace off {options}")
    return decoded("expected.mkv", pixel_format)


def examples(page):
    """A page's Python, with small models in place of those that would be downloaded."""
    text = (ROOT / "docs" / page).read_text().replace('"animevideov3"', '"lanczos"')
    return re.findall(r"```python\n(.*?)```", text.replace('"rife-v4.6"', '"fade.safetensors"'), re.S)
