"""Makes lite's training pairs: sharp pictures, and their halves degraded as video is."""

import argparse
import multiprocessing
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from canvases import SIDE, Canvases, Picture
from layout import ARRAYS, CELL, SMALL, TO_YUV
from numpy.lib.format import open_memmap
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float32]

CLIP_FRAMES = 5
DOWNSCALERS = {"bicubic": 0.34, "lanczos": 0.32, "area": 0.3, "bilinear": 0.02, "blurred": 0.02}
# Each canvas is used once in each form.
FORMS = ("rgb", "4:2:0", "compressed")
LEFT_SITED_TAPS = np.array([tap / 32 for tap in (-1, 0, 9, 16, 9, 0, -1)], np.float32)
LUMA_WEIGHTS = {"bt709": (0.2126, 0.7152, 0.0722), "bt601": (0.299, 0.587, 0.114)}


def keys_cubic(distance: NDArray[np.float64], a: float) -> NDArray[np.float64]:
    near = (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    far = a * (distance**3 - 5 * distance**2 + 8 * distance - 4)
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


def halving_taps(rng: Generator, downscaler: str) -> Floats:
    distance = np.abs(np.arange(12) - 5.5) / 2
    match downscaler:
        case "bicubic":
            taps = keys_cubic(distance, rng.choice([-0.5, -0.6]))
        case "lanczos":
            taps = np.sinc(distance) * np.sinc(distance / 3)
        case "area":
            taps = (distance < 0.5) * 1.0
        case "bilinear":
            taps = (1 - distance).clip(0)
        case _:
            taps = np.exp(-0.5 * (distance / rng.uniform(0.3, 0.55)) ** 2)
    return np.asarray(taps / taps.sum(), np.float32)


def halve(picture: Picture | Floats, across: Floats, down: Floats) -> Floats:
    anchor = ((len(across) - 1) // 2, (len(down) - 1) // 2)
    filtered = cv2.sepFilter2D(picture, cv2.CV_32F, across, down, anchor=anchor, borderType=cv2.BORDER_REPLICATE)
    return np.ascontiguousarray(filtered[::2, ::2], np.float32)


class Yuv420:
    """One random way to store RGB as limited-range 8-bit 4:2:0, and to read it back."""

    def __init__(self, rng: Generator) -> None:
        luma = np.array(LUMA_WEIGHTS[rng.choice(list(LUMA_WEIGHTS))])
        blue, red = ((np.eye(3)[index] - luma) / (2 - 2 * luma[index]) for index in (2, 0))
        self.matrix = np.array([luma * 219, blue * 224, red * 224], np.float32) / 255
        self.offset = np.array([16, 128, 128], np.float32)
        self.down = halving_taps(rng, rng.choice(["bicubic", "bicubic", "lanczos", "area"]))
        left_sited = rng.random() < 0.5
        self.across = LEFT_SITED_TAPS if left_sited else self.down
        # Many tools write centred chroma into streams that players read as left-sited.
        self.shift = 0.0 if left_sited or rng.random() < 0.5 else -0.25
        self.filter = int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC]))

    def pack(self, rgb: Floats) -> Picture:
        """The three planes, one under the other."""
        yuv = np.asarray(cv2.transform(rgb, self.matrix) + self.offset, np.float32)
        chroma = halve(yuv, self.across, self.down)
        planes = (yuv[..., 0], chroma[..., 1], chroma[..., 2])
        samples = np.concatenate([plane.ravel() for plane in planes])
        return np.asarray(samples.round().clip(0, 255), np.uint8).reshape(-1, len(rgb))

    def unpack(self, frame: Picture) -> Floats:
        samples, side = frame.astype(np.float32), frame.shape[1]
        to_chroma = np.array([[0.5, 0, self.shift], [0, 0.5, -0.25]])
        flags = self.filter | cv2.WARP_INVERSE_MAP
        chroma = [
            cv2.warpAffine(plane, to_chroma, (side, side), flags=flags, borderMode=cv2.BORDER_REPLICATE)
            for plane in samples[side:].reshape(2, side // 2, side // 2)
        ]
        yuv = np.dstack([samples[:side], *chroma]) - self.offset
        return np.asarray(cv2.transform(yuv, np.linalg.inv(self.matrix)), np.float32)


def compress(rng: Generator, frames: list[Picture], crf: int) -> list[Picture]:
    """The frames after a trip through H.264, or now and then through an older codec."""
    if rng.random() < 0.85:
        codec, options = "libx264", {"preset": str(rng.choice(["veryfast", "medium"])), "crf": str(crf)}
    else:
        codec, options = "mpeg4", dict.fromkeys(("qmin", "qmax"), str(max(2, (crf - 16) // 2)))
    encoder = av.CodecContext.create(codec, "w")
    encoder.width = encoder.height = frames[0].shape[1]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 25), 1
    encoder.options = options
    pictures = [av.VideoFrame.from_ndarray(frame, "yuv420p") for frame in frames]
    for number, picture in enumerate(pictures):
        picture.pts = number
    packets = [packet for picture in [*pictures, None] for packet in encoder.encode(picture)]
    decoder = av.CodecContext.create("h264" if codec == "libx264" else codec, "r")
    decoder.thread_count = 1
    return [picture.to_ndarray() for packet in [*packets, None] for picture in decoder.decode(packet)]


def vary(rng: Generator, canvas: Picture) -> Picture:
    canvas = np.rot90(canvas[:: rng.choice([1, -1])], int(rng.integers(4)))
    canvas = np.ascontiguousarray(canvas[..., rng.permutation(3)] if rng.random() < 0.5 else canvas)
    if rng.random() < 0.5:
        tones = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.3)) * rng.uniform(190, 300) + rng.uniform(-25, 15)
        canvas = tones.round().clip(0, 255).astype(np.uint8)[canvas]
    # The original of a video has mostly been through a codec itself.
    history = rng.random()
    if history < 0.15:
        _, jpeg = cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(80, 97))])
        canvas = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
    elif history < 0.4:
        layout = Yuv420(rng)
        [coded] = compress(rng, [layout.pack(canvas.astype(np.float32))], int(rng.integers(16, 29)))
        canvas = np.asarray(layout.unpack(coded).round().clip(0, 255), np.uint8)
    # Much video is soft: out of focus, in motion, or enlarged before.
    if rng.random() < 0.2:
        side = int(SIDE * np.exp(rng.uniform(np.log(1.15), np.log(2.5))))
        method = int(rng.choice([cv2.INTER_CUBIC, cv2.INTER_LANCZOS4]))
        canvas = np.ascontiguousarray(cv2.resize(canvas, (side, side), interpolation=method)[:SIDE, :SIDE], np.uint8)
    return canvas


def make_pair(rng: Generator, canvas: Picture, taps: Floats, form: str) -> tuple[Floats, Picture]:
    """A degraded half-size picture, from 0 to 255, and its original."""
    centre = (SIDE - 2 * SMALL) // 2
    speed = rng.integers(-3, 4, 2)
    corners = [centre + speed * frame for frame in range(CLIP_FRAMES if form == "compressed" else 1)]
    pan = [canvas[top : top + 2 * SMALL, left : left + 2 * SMALL] for top, left in corners]
    halves = [halve(frame, taps, taps).clip(0, 255) for frame in pan]
    if form == "rgb":
        return halves[0].round(), pan[0]
    layout = Yuv420(rng)
    frames = [layout.pack(half) for half in halves]
    if form == "compressed":
        frames = compress(rng, frames, int(rng.integers(18, 36)))
    pick = int(rng.integers(len(frames)))
    return layout.unpack(frames[pick]).clip(0, 255), pan[pick]


def lanczos_errors(half: Floats, original: Picture) -> Floats:
    """The mean squared error that Lanczos leaves in each cell, in luma and in chroma, with white as 1."""
    error = cv2.resize(half, original.shape[:2], interpolation=cv2.INTER_LANCZOS4) - original
    squares = cv2.transform(error / 255, np.array(TO_YUV, np.float32)) ** 2
    cells = cv2.resize(squares, (SMALL // CELL, SMALL // CELL), interpolation=cv2.INTER_AREA)
    return np.asarray([cells[..., 0], cells[..., 1:].mean(2)], np.float32)


def write_pairs(canvases: Canvases, args: argparse.Namespace, indices: range) -> None:
    small, large, lanczos, compressed = (open_memmap(args.pairs / f"{name}.npy") for name in ARRAYS)
    for index in indices:
        rng = np.random.default_rng([args.seed, index])
        canvas = canvases.draw(rng)
        for row, form in enumerate(FORMS, index * len(FORMS)):
            downscaler = rng.choice(list(DOWNSCALERS), p=list(DOWNSCALERS.values()))
            half, original = make_pair(rng, vary(rng, canvas), halving_taps(rng, downscaler), form)
            small[row] = half / 255
            # In the order of a pixel shuffle's input, so that training needs none.
            large[row] = original.reshape(SMALL, 2, SMALL, 2, 3).transpose(0, 2, 4, 1, 3).reshape(SMALL, SMALL, 12)
            lanczos[row] = lanczos_errors(half, original)
            compressed[row] = form == "compressed"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", type=Path, help="the folder that tools/lite/fetch filled")
    parser.add_argument("pairs", type=Path, help="the folder to write; 3.5 MB a canvas")
    parser.add_argument("--canvases", type=int, default=1200)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    cv2.setNumThreads(0)
    canvases = Canvases(args.pictures)
    rows = args.canvases * len(FORMS)
    args.pairs.mkdir(parents=True, exist_ok=True)
    for name, (kind, shape) in ARRAYS.items():
        open_memmap(args.pairs / f"{name}.npy", "w+", kind, (rows, *shape))
    count = multiprocessing.cpu_count()
    shares = [(canvases, args, range(first, args.canvases, count)) for first in range(count)]
    workers = [multiprocessing.get_context("fork").Process(target=write_pairs, args=share) for share in shares]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    if any(worker.exitcode for worker in workers):
        raise SystemExit("a worker failed, so the pairs are incomplete")


if __name__ == "__main__":
    main()
