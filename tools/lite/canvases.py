"""Sharp pictures to train on: crops of photographs and drawings, line art, text and dead leaves."""

import string
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Picture = NDArray[np.uint8]

SIDE = 544
# Generated material is drawn this much larger and shrunk, for exact antialiasing.
OVERSAMPLING = 3
LARGE = SIDE * OVERSAMPLING
SHARES = {"photo": 0.56, "drawing": 0.14, "line art": 0.12, "text": 0.06, "dead leaves": 0.12}


def open_on_grey(path: Path) -> Image.Image:
    picture = Image.open(path).convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", picture.size, (150, 160, 170)), picture).convert("RGB")


def colour(rng: Generator) -> tuple[int, ...]:
    grey = rng.uniform(-20, 275)
    tinted = grey + rng.normal(0, rng.choice([0, 20, 50, 120]), 3)
    return tuple(int(value) for value in tinted.clip(0, 255))


def gradient(rng: Generator, side: int) -> Picture:
    corners = np.array([colour(rng) for _ in range(4)] if rng.random() < 0.6 else [colour(rng)] * 4, np.uint8)
    return np.array(Image.fromarray(corners.reshape(2, 2, 3)).resize((side, side), Image.Resampling.BILINEAR))


def curve(rng: Generator) -> NDArray[np.int32]:
    """Points along a random cubic Bézier curve, in sixteenths of a pixel."""
    reach = LARGE * np.exp(rng.uniform(np.log(0.02), np.log(0.4)))
    controls = rng.uniform(0, LARGE, 2) + rng.normal(0, reach, (4, 2))
    t = np.linspace(0, 1, rng.choice([2, 4, 64, 64, 64]))[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    return np.asarray(weights @ controls * 16, np.int32)


def shrink(rng: Generator, large: Picture) -> Picture:
    small = cv2.resize(large, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    # Drawn video is seldom pixel-sharp.
    if rng.random() < 0.5:
        small = cv2.GaussianBlur(small, (7, 7), rng.uniform(0.3, 0.9))
    return np.asarray(small, np.uint8)


class Canvases:
    def __init__(self, folder: Path) -> None:
        self.photos = [open_on_grey(path) for path in sorted((folder / "photos").iterdir())]
        self.drawings = [open_on_grey(path) for path in sorted((folder / "drawings").iterdir())]
        self.fonts = sorted((folder / "fonts").iterdir())

    def draw(self, rng: Generator) -> Picture:
        match rng.choice(list(SHARES), p=list(SHARES.values())):
            case "photo":
                return self.crop(rng, self.photos)
            case "drawing":
                return self.crop(rng, self.drawings)
            case "line art":
                return self.line_art(rng)
            case "text":
                return self.text(rng)
            case _:
                return self.dead_leaves(rng)

    @staticmethod
    def crop(rng: Generator, pictures: list[Image.Image]) -> Picture:
        odds = np.array([(picture.width * picture.height) ** 0.4 for picture in pictures])
        picture = pictures[rng.choice(len(pictures), p=odds / odds.sum())]
        # A camera's own pixels are soft, so large pictures are always shrunk.
        least = SIDE * (1.4 if min(picture.size) > 1600 else 1.0)
        side = int(np.exp(rng.uniform(np.log(least), np.log(max(least * 1.3, min(*picture.size, 4 * SIDE))))))
        width, height = min(side, picture.width), min(side, picture.height)
        left, top = int(rng.integers(picture.width - width + 1)), int(rng.integers(picture.height - height + 1))
        part = picture.crop((left, top, left + width, top + height))
        if side > SIDE * 1.15:
            method = rng.choice([Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.HAMMING])
            part = part.resize((width * SIDE // side, height * SIDE // side), method)
        pixels = np.asarray(part)[:SIDE, :SIDE]
        return np.pad(pixels, [(0, SIDE - pixels.shape[0]), (0, SIDE - pixels.shape[1]), (0, 0)], "reflect")

    @staticmethod
    def line_art(rng: Generator) -> Picture:
        large = gradient(rng, LARGE)
        dark = tuple(int(value) for value in rng.integers(0, 60, 3))
        pen = rng.uniform(2, 9)
        for _ in range(rng.integers(40, 220)):
            points = [curve(rng)]
            filled = rng.random() < 0.5
            if filled:
                cv2.fillPoly(large, points, colour(rng), cv2.LINE_AA, 4)
            if not filled or rng.random() < 0.7:
                ink = dark if rng.random() < 0.75 else colour(rng)
                cv2.polylines(large, points, filled, ink, max(1, int(pen * rng.uniform(0.4, 1.6))), cv2.LINE_AA, 4)
        return shrink(rng, large)

    def text(self, rng: Generator) -> Picture:
        page = Image.fromarray(self.crop(rng, self.photos) if rng.random() < 0.4 else gradient(rng, SIDE))
        pen = ImageDraw.Draw(page)
        letters = list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + ".,:-()/" + " " * 18)
        top = 0
        while top < SIDE:
            size = int(np.exp(rng.uniform(np.log(13), np.log(70))))
            font = ImageFont.truetype(self.fonts[rng.integers(len(self.fonts))], size)
            line = "".join(rng.choice(letters, 2 * SIDE // size))
            outline = int(rng.integers(1, 4)) if size > 24 and rng.random() < 0.4 else 0
            if rng.random() < 0.25:
                pen.rectangle((0, top, SIDE, top + size * 1.3), colour(rng))
            pen.text((0, top), line, colour(rng), font, stroke_width=outline, stroke_fill=colour(rng))
            top += int(size * rng.uniform(1.1, 1.8))
        return np.asarray(page)

    def dead_leaves(self, rng: Generator) -> Picture:
        """Overlapping discs and polygons with a power law of sizes, which have the edge statistics of photographs."""
        photo = self.crop(rng, self.photos)
        large = gradient(rng, LARGE)
        count = 2500
        radii = (rng.uniform(5, 25) / np.sqrt(rng.uniform(1e-4, 1, count))).clip(max=LARGE / 4)
        colours = photo.reshape(-1, 3)[rng.integers(SIDE * SIDE, size=count)].tolist()
        centres = rng.integers(LARGE, size=(count, 2))
        for radius, centre, fill in zip(radii, centres, colours, strict=True):
            if rng.random() < 0.5:
                cv2.circle(large, centre.tolist(), int(radius), fill, cv2.FILLED)
            else:
                cv2.fillPoly(large, [(centre + rng.normal(0, radius, (3, 2))).astype(np.int32)], fill)
        texture = rng.uniform(0, 0.4)
        return np.asarray(cv2.addWeighted(shrink(rng, large), 1 - texture, photo, texture, 0), np.uint8)
