"""Halves pictures and videos, enlarges them with upframe, and prints the model's gain in PSNR over Lanczos.

Pictures are measured in RGB, and videos (and pictures after H.264) in luma. Needs only ffmpeg and upframe.
"""

import argparse
import math
import operator
import statistics
import subprocess
import tempfile
from pathlib import Path

DOWNSCALERS = ("bicubic", "lanczos", "area")
PICTURES = (".png", ".jpg")
EXACT = "accurate_rnd+full_chroma_int+full_chroma_inp"
# A clip is compressed whole, and then only a few of its frames are enlarged.
SECONDS = "5"
SOME_FRAMES = "select=not(mod(n\\,37))"


def ffmpeg(source: Path, *arguments: str | Path) -> bytes:
    video_only = ("-an", "-t", SECONDS, "-fps_mode", "passthrough")
    return subprocess.check_output(["ffmpeg", "-nostdin", "-v", "error", "-y", "-i", source, *video_only, *arguments])


def samples(path: Path) -> bytes:
    planes = ("-pix_fmt", "rgb24") if path.suffix == ".png" else ("-vf", "extractplanes=y")
    return ffmpeg(path, *planes, "-f", "rawvideo", "-")


def psnr(a: bytes, b: bytes) -> float:
    assert len(a) == len(b)
    errors = list(map(operator.sub, a, b))
    return 10 * math.log10(255**2 * len(a) / sum(map(operator.mul, errors, errors)))


def gain(args: argparse.Namespace, source: Path, scratch: Path, downscaler: str, compressed: bool) -> float:
    still = source.suffix in PICTURES and not compressed
    names = ("original", "whole-half", "half", "out")
    original, whole_half, half, output = (scratch / f"{name}{'.png' if still else '.mkv'}" for name in names)
    lossless = () if still else ("-c:v", "ffv1")
    # Transparent parts are black, rather than whatever colour they hide.
    opaque = "format=gbrap,premultiply=inplace=1," if source.suffix in PICTURES else ""
    prepare = f"{opaque}crop=iw-mod(iw\\,4):ih-mod(ih\\,4):0:0,format={'rgb24' if still else 'yuv420p'}"
    halve = f"{prepare},scale=iw/2:ih/2:flags={downscaler}+{EXACT}"
    codec = ("-c:v", "libx264", "-crf", "30") if compressed else lossless
    ffmpeg(source, "-vf", halve, *codec, whole_half)
    ffmpeg(whole_half, "-vf", SOME_FRAMES, *lossless, half)
    ffmpeg(source, "-vf", f"{SOME_FRAMES},{prepare}", *lossless, original)
    expected = samples(original)

    ffmpeg(half, "-vf", f"scale=iw*2:ih*2:flags=lanczos+{EXACT}", *lossless, output)
    baseline = psnr(samples(output), expected)
    command = [args.upframe, half, "-o", output, "-m", args.model, "-s", "2", "-y", "--progress", "none"]
    result = subprocess.run([*command, *(() if still else ("-c", "ffv1"))], stderr=subprocess.PIPE, text=True)
    if result.returncode:
        raise SystemExit(result.stderr)
    return psnr(samples(output), expected) - baseline


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--model", default="lite")
    parser.add_argument("--upframe", default="upframe", help="the program to run")
    args = parser.parse_args()

    columns = {name: (name, False) for name in DOWNSCALERS}
    columns["bicubic, then CRF 30"] = ("bicubic", True)
    print("| Material |", " | ".join(columns), "|\n|" + " --- |" * (len(columns) + 1))
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for path in args.files:
            rows.append([gain(args, path, Path(scratch), *column) for column in columns.values()])
            print(f"| {path.stem} |", " | ".join(f"{cell:+.2f}" for cell in rows[-1]), "|", flush=True)
    print("| Mean |", " | ".join(f"{statistics.mean(cells):+.2f}" for cells in zip(*rows, strict=True)), "|")


if __name__ == "__main__":
    main()
