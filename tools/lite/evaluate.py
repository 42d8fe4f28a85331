"""Halves pictures and clips, compresses them, enlarges them with upframe, and prints how near each model comes.

The gain is in luma PSNR over Lanczos. Detail is luma less its 9x9 mean, and a model closes a share of the squared
distance from Lanczos's detail to the restorer's. The tone is the most that a mean of R, G or B moves, in levels.
Flicker is the mean change from frame to frame, in levels, where the picture itself is the same.
Needs numpy, ffmpeg and upframe.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Planes = NDArray[np.float64]

LOSSLESS = "-c:v ffv1"
CODECS = {"CRF 28": "-c:v libx264 -crf 28", "q 7": "-c:v mpeg2video -q:v 7", "clean": LOSSLESS}
EXACT = "accurate_rnd+full_chroma_int+full_chroma_inp"
# A clip's first 125 frames are compressed whole, and then only a few of its frames are enlarged.
SOME_FRAMES = r"select=not(mod(n\,37))"
# Transparent parts are black, rather than whatever colour they hide.
OPAQUE = "format=gbrap,premultiply=inplace=1,"
# The filters that make each scene from a picture, its codec, and how many pixels it moves in a frame.
SCENES = {
    "noise": ("crop=384:288,scale=192:144,format=yuv420p,noise=alls=6:allf=t", LOSSLESS, 0),
    "pan": ("crop=384:288:n,scale=192:144,format=yuv420p", LOSSLESS, 1),
    "pan, CRF 28": ("crop=384:288:n,scale=192:144,format=yuv420p", CODECS["CRF 28"], 1),
}
BT601_TO_RGB = np.array([[1.164, 0, 1.596], [1.164, -0.392, -0.813], [1.164, 2.017, 0]])


def ffmpeg(source: Path, filters: str, codec: str, output: Path) -> Path:
    options = ["-an", "-t", "5", "-fps_mode", "passthrough", "-vf", filters, *codec.split(), "-threads", "1"]
    # MPEG-2 allows only some rates.
    subprocess.run([*"ffmpeg -nostdin -v error -y -r 25 -i".split(), source, *options, output], check=True)
    return output


def read(path: Path) -> tuple[Planes, Planes]:
    """A 4:2:0 Y4M file's luma, and its mean colour."""
    header, body = path.read_bytes().split(b"\n", 1)
    width, height = (int(field[1:]) for field in header.split()[1:3])
    frames = np.frombuffer(body, np.uint8).reshape(-1, len(b"FRAME\n") + width * height * 3 // 2)[:, len(b"FRAME\n") :]
    luma, blue, red = np.split(frames, [width * height, width * height * 5 // 4], axis=1)
    return luma.reshape(-1, height, width).astype(float), BT601_TO_RGB @ [luma.mean(), blue.mean(), red.mean()]


def detail(luma: Planes) -> Planes:
    mean = np.pad(luma, [(0, 0), (4, 4), (4, 4)], "edge")
    for axis in (1, 2):
        mean = np.lib.stride_tricks.sliding_window_view(mean, 9, axis).mean(-1)
    return luma - mean


class Bench:
    def __init__(self, args: argparse.Namespace, scratch: Path) -> None:
        self.args, self.scratch = args, scratch

    def halve(self, source: Path, filters: str, codec: str, kept: str) -> Path:
        coded = ffmpeg(source, filters, codec, self.scratch / "half.mkv")
        return ffmpeg(coded, kept, "", self.scratch / "half.y4m")

    def enlarge(self, half: Path, model: str) -> tuple[Planes, Planes]:
        # Y4M has no colour tags, so upframe would convert what it makes HD to the matrix that players assume.
        output = self.scratch / "out.mkv"
        options = "-s 2 -y -c ffv1 --deinterlace off --colour source --progress none".split()
        done = subprocess.run([self.args.upframe, half, "-o", output, "-m", model, *options], stderr=subprocess.PIPE)
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        return read(ffmpeg(output, "null", "", self.scratch / "out.y4m"))

    def nearness(self, source: Path) -> dict[str, list[float]]:
        """For each model: the gain and the share closed with each codec, the gain on clean input, and the tone."""
        opaque = OPAQUE if source.suffix == ".png" else ""
        whole = (
            rf"{opaque}scale=min(iw\,1280):-2,crop=iw-mod(iw\,4):ih-mod(ih\,4):0:0,scale=out_range=tv,format=yuv420p"
        )
        truth, _ = read(ffmpeg(source, f"{SOME_FRAMES},{whole}", "", self.scratch / "truth.y4m"))
        rows: dict[str, list[float]] = {model: [] for model in self.args.models}
        tones = dict.fromkeys(rows, 0.0)
        for codec in CODECS.values():
            half = self.halve(source, f"{whole},scale=iw/2:ih/2:flags=bicubic+{EXACT}", codec, SOME_FRAMES)
            plain, _ = read(ffmpeg(half, f"scale=iw*2:ih*2:flags=lanczos+{EXACT}", "", self.scratch / "plain.y4m"))
            restored = None if codec == LOSSLESS else self.enlarge(half, self.args.restorer)[0]
            for model, row in rows.items():
                made, colour = self.enlarge(half, model)
                row.append(10 * np.log10(np.square(plain - truth).sum() / np.square(made - truth).sum()))
                if restored is not None:
                    left, whole_way = (np.square(detail(luma - restored)).sum() for luma in (made, plain))
                    row.append(100 * (1 - left / whole_way))
                tones[model] = max(tones[model], np.abs(colour - read(half)[1]).max())
        return {model: [*row, tones[model]] for model, row in rows.items()}

    def flicker(self, source: Path) -> dict[str, list[float]]:
        # A clip's first frame can be black.
        still = rf"thumbnail=30,trim=end_frame=1,{OPAQUE}scale=clip(iw\,480\,1280):-2,format=yuv444p,loop=11:1"
        rows: dict[str, list[float]] = {model: [] for model in self.args.models}
        for filters, codec, speed in SCENES.values():
            half = self.halve(source, f"{still},setpts=N/25/TB,{filters}", codec, "null")
            for model, row in rows.items():
                luma, _ = self.enlarge(half, model)
                change = luma[1:] - np.roll(luma[:-1], -speed, 2)
                row.append(np.abs(change[:, 16:-16, 16:-16]).mean())
        return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--models", nargs="+", default=["crisp", "lite"])
    measure = parser.add_mutually_exclusive_group(required=True)
    measure.add_argument("--restorer", help="animevideov3 for drawn material, generalv3 for filmed")
    measure.add_argument("--flicker", action="store_true", help="measure flicker instead")
    parser.add_argument("--upframe", default="upframe", help="the program to run")
    args = parser.parse_args()

    nearness = {"CRF 28, dB": "+.2f", "CRF 28, %": ".0f", "q 7, dB": "+.2f", "q 7, %": ".0f", "clean, dB": "+.2f"}
    columns = dict.fromkeys(SCENES, ".3f") if args.flicker else nearness | {"tone": ".2f"}
    print("| Material | Model |", " | ".join(columns), "|\n|" + " --- |" * (len(columns) + 2))

    def show(name: str, rows: dict[str, list[float]]) -> None:
        for model, row in rows.items():
            cells = (format(cell, style) for cell, style in zip(row, columns.values(), strict=True))
            print(f"| {name} | {Path(model).stem} |", " | ".join(cells), "|", flush=True)

    results = []
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(args, Path(scratch))
        for path in args.files:
            results.append(bench.flicker(path) if args.flicker else bench.nearness(path))
            show(path.stem, results[-1])
    show("Mean", {model: list(np.mean([rows[model] for rows in results], 0)) for model in args.models})


if __name__ == "__main__":
    main()
