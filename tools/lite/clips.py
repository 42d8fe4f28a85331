"""Training clips: two frames of a sharp picture in motion, and their damaged halves."""

import mmap
import multiprocessing
from pathlib import Path

import cv2
import damage
import numpy as np
from canvases import SIDE, Canvases, Picture, log_uniform
from damage import DOWNSCALERS, Floats, Yuv420, pick
from numpy.random import Generator
from recipes import Recipe

SMALL = 256
# A codec sees this many frames, of which two in a row are kept.
FRAMES = 5
CLIPS_PER_CANVAS = 3
DRAWN = ("drawing", "cartoon", "line art")
CLIP = np.dtype(
    [
        ("small", "float16", (2, SMALL, SMALL, 3)),
        ("large", "uint8", (2, 2 * SMALL, 2 * SMALL, 3)),
        # How far the view moves between the frames, in large pixels, down and across.
        ("pan", "int64", 2),
        ("drawn", "bool"),
        # From 0 for the least compression to 1 for the most.
        ("harm", "float32"),
        # How much of its teacher's trust the clip gets.
        ("heed", "float32"),
    ],
    align=True,
)


def vary(rng: Generator, canvas: Picture) -> Picture:
    canvas = np.rot90(canvas[:: rng.choice([1, -1])], int(rng.integers(4)))
    canvas = np.ascontiguousarray(canvas[..., rng.permutation(3)] if rng.random() < 0.4 else canvas)
    if rng.random() < 0.5:
        tones = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.3)) * rng.uniform(150, 300) + rng.uniform(-25, 15)
        canvas = tones.round().clip(0, 255).astype(np.uint8)[canvas]
    # The original of a video has mostly been through a codec itself.
    history = rng.random()
    if history < 0.15:
        _, jpeg = cv2.imencode(".jpg", canvas, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(80, 97))])
        canvas = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), np.uint8)
    elif history < 0.4:
        [coded] = damage.through_codec(rng, [canvas.astype(np.float32)], "libx264", rng.uniform(16, 28))
        canvas = np.asarray(coded.round().clip(0, 255), np.uint8)
    # Much video is soft in truth: out of focus, or in motion.
    if rng.random() < 0.25:
        side = int(SIDE * log_uniform(rng, 1.15, 2.5))
        method = int(rng.choice([cv2.INTER_CUBIC, cv2.INTER_LANCZOS4]))
        canvas = np.ascontiguousarray(cv2.resize(canvas, (side, side), interpolation=method)[:SIDE, :SIDE], np.uint8)
    return canvas


def film(rng: Generator, canvas: Picture, pan: tuple[int, int], count: int) -> list[Picture]:
    """Frames of a pan. In some clips a band moves on its own, which a codec cannot simply copy."""
    frames = []
    top, bottom = np.sort(rng.integers(2 * SMALL, size=2)) if rng.random() < 0.5 else (0, 0)
    turn, zoom = rng.normal(0, 0.6), rng.normal(0, 0.008)
    for number in range(count):
        down, across = ((SIDE - 2 * SMALL) // 2 + speed * number for speed in pan)
        frame = canvas[down : down + 2 * SMALL, across : across + 2 * SMALL].copy()
        if bottom > top:
            motion = cv2.getRotationMatrix2D((SMALL, SMALL), turn * number, 1 + zoom * number)
            moved = cv2.warpAffine(frame, motion, frame.shape[:2], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
            frame[top:bottom] = moved[top:bottom]
        frames.append(frame)
    return frames


def mistreat(rng: Generator, recipe: Recipe, frames: list[Floats], harm: float) -> list[Floats]:
    """The frames as a user has them, after one or two encoders and whatever came before."""
    suffers = {name for name, chance in recipe.damage.items() if rng.random() < chance}
    least, most = recipe.crf
    if "enlarged" in suffers:
        frames = damage.resized(frames, 2 * round(SMALL / 2 / log_uniform(rng, 1.1, 1.8)), cv2.INTER_AREA)
    if "noise" in suffers:
        frames = damage.with_noise(rng, frames, 8)
    if "fields" in suffers:
        frames = damage.deinterlaced(rng, frames)
    if "halos" in suffers:
        frames = damage.with_halos(rng, frames)
    if "twice" in suffers:
        # The first encoder's blocks lie elsewhere than the second's.
        shift = 2 * rng.integers(4, size=2)
        shifted = [np.roll(frame, shift, (0, 1)) for frame in frames]
        coded = damage.through_codec(rng, shifted, pick(rng, recipe.codecs), rng.uniform(least, most - 4))
        frames = [np.roll(frame, -shift, (0, 1)) for frame in coded]
    if "enlarged" in suffers:
        frames = damage.resized(frames, SMALL, int(rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4])))
    return damage.through_codec(rng, frames, pick(rng, recipe.codecs), least + harm * (most - least))


def make_clip(rng: Generator, recipe: Recipe, kind: str, canvas: Picture) -> tuple[object, ...]:
    form, harm = pick(rng, recipe.forms), rng.random()
    down, across = rng.integers(-3, 4, 2) * (rng.random() < (0.4 if form == "noisy" else 0.85))
    large = film(rng, vary(rng, canvas), (down, across), FRAMES if form == "compressed" else 2)
    taps = damage.halving_taps(rng, pick(rng, DOWNSCALERS))
    small = [damage.halve(frame, taps, taps).clip(0, 255) for frame in large]
    if form == "noisy":
        small = damage.with_noise(rng, small, 10)
    if form == "compressed":
        small = mistreat(rng, recipe, small, harm)
    elif form == "rgb" or (form == "noisy" and rng.random() < 0.3):
        small = [frame.round().clip(0, 255) for frame in small]
    else:
        layout = Yuv420(rng)
        small = [layout.unpack(layout.pack(frame)) for frame in small]
    first = rng.integers(len(large) - 1)
    # Clean pictures are to stay as they are, and the teachers make up letters.
    heed = {"compressed": 1, "noisy": 0.4}.get(form, 0) * (0.2 if kind == "text" else 1)
    kept = slice(first, first + 2)
    return np.stack(small[kept]) / 255, large[kept], (down, across), kind in DRAWN, harm, heed


class Clips:
    """Makes the clips on all cores, in the background. They do not depend on the number of cores."""

    def __init__(self, pictures: Path, recipe: Recipe, seed: int) -> None:
        cv2.setNumThreads(0)
        self.canvases, self.recipe, self.seed = Canvases(pictures), recipe, seed
        self.rows = np.frombuffer(mmap.mmap(-1, recipe.clips * CLIP.itemsize), CLIP)
        count = multiprocessing.cpu_count()
        shares = (range(worker * CLIPS_PER_CANVAS, recipe.clips, count * CLIPS_PER_CANVAS) for worker in range(count))
        self.workers = [multiprocessing.get_context("fork").Process(target=self.fill, args=[share]) for share in shares]
        for worker in self.workers:
            worker.start()

    def fill(self, firsts: range) -> None:
        for first in firsts:
            rng = np.random.default_rng([self.seed, first])
            kind = pick(rng, self.recipe.canvases)
            canvas = self.canvases.draw(rng, kind)
            for row in range(first, min(first + CLIPS_PER_CANVAS, len(self.rows))):
                self.rows[row] = make_clip(rng, self.recipe, kind, canvas)

    def wait(self) -> np.ndarray:
        for worker in self.workers:
            worker.join()
        if any(worker.exitcode for worker in self.workers):
            raise SystemExit("a worker failed, so the clips are incomplete")
        return self.rows
