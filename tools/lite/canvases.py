"""Sharp pictures to train on: crops of photographs and drawings, cartoons, line art, text and dead leaves."""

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
KANA_AND_KANJI = [chr(code) for code in (*range(0x3041, 0x3094), *range(0x30A1, 0x30F4))] + list(
    "日本語時間映画魔法戦闘東京学園"
)


def on_grey(picture: Image.Image) -> Image.Image:
    return Image.alpha_composite(Image.new("RGBA", picture.size, (150, 160, 170)), picture).convert("RGB")


def log_uniform(rng: Generator, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def colour(rng: Generator) -> tuple[int, ...]:
    grey = rng.uniform(-20, 275)
    tinted = grey + rng.normal(0, rng.choice([0, 20, 50, 120]), 3)
    return tuple(int(value) for value in tinted.clip(0, 255))


def gradient(rng: Generator, side: int) -> Picture:
    corners = np.array([colour(rng) for _ in range(4)] if rng.random() < 0.6 else [colour(rng)] * 4, np.uint8)
    return np.array(Image.fromarray(corners.reshape(2, 2, 3)).resize((side, side), Image.Resampling.BILINEAR))


def curve(rng: Generator) -> NDArray[np.int32]:
    """Points along a random cubic Bézier curve, in sixteenths of a pixel."""
    reach = LARGE * log_uniform(rng, 0.02, 0.4)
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


def inked(rng: Generator, sprite: Picture) -> Picture:
    """An RGBA sprite with a dark line wherever two colours meet."""
    pen = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(rng.integers(2, 6)),) * 2)
    steps = cv2.morphologyEx(sprite, cv2.MORPH_GRADIENT, pen).max(2, keepdims=True)
    cover = (steps / np.float32(rng.uniform(50, 110)) - 0.2).clip(0, 1) * np.float32(rng.uniform(0.7, 1))
    ink = np.array([*rng.integers(0, 50, 3), 255], np.float32)
    return np.asarray(sprite + (ink - sprite) * cover, np.uint8)


class Canvases:
    def __init__(self, folder: Path) -> None:
        self.photos = [Image.open(path).convert("RGB") for path in sorted((folder / "photos").iterdir())]
        drawings = [Image.open(path).convert("RGBA") for path in sorted((folder / "drawings").iterdir())]
        self.drawings = [on_grey(drawing) for drawing in drawings]
        self.characters = [drawing for drawing in drawings if drawing.height > drawing.width]
        self.sprites = sorted((folder / "sprites").iterdir())
        self.fonts = sorted((folder / "fonts").iterdir())

    def draw(self, rng: Generator, kind: str) -> Picture:
        match kind:
            case "cartoon":
                return self.cartoon(rng)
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
        side = int(log_uniform(rng, least, max(least * 1.3, min(*picture.size, 4 * SIDE))))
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

    def backdrop(self, rng: Generator) -> Picture:
        """A gradient, a drawing, or a photograph that is flattened to look painted."""
        kind = rng.random()
        if kind < 0.2:
            return gradient(rng, SIDE)
        if kind < 0.4:
            return self.crop(rng, self.drawings)
        painted = cv2.medianBlur(self.crop(rng, self.photos), int(rng.choice([1, 3, 3, 5])))
        for _ in range(2):
            painted = cv2.bilateralFilter(painted, 5, rng.uniform(15, 50), 3)
        return np.asarray(painted, np.uint8)

    def cartoon(self, rng: Generator) -> Picture:
        """Characters and clip art in front of a backdrop, as cels are."""
        scene = Image.fromarray(cv2.resize(self.backdrop(rng), (2 * SIDE,) * 2, interpolation=cv2.INTER_LANCZOS4))
        for _ in range(rng.integers(1, 7)):
            is_character = rng.random() < 0.25
            if is_character:
                sprite = self.characters[rng.integers(len(self.characters))]
            else:
                sprite = Image.open(self.sprites[rng.integers(len(self.sprites))]).convert("RGBA")
            scale = log_uniform(rng, 0.7, 2.6) if is_character else log_uniform(rng, 0.4, 1.6)
            sprite = sprite.resize([max(8, int(side * scale)) for side in sprite.size], Image.Resampling.BICUBIC)
            sprite = sprite.rotate(rng.normal(0, 15), Image.Resampling.BICUBIC)
            if not is_character and rng.random() < 0.5:
                sprite = Image.fromarray(inked(rng, np.asarray(sprite)))
            left, top = (int(rng.uniform(0.1, 0.9) * 2 * SIDE - side / 2) for side in sprite.size)
            scene.paste(sprite, (left, top), sprite)
        return shrink(rng, np.asarray(scene))

    def text(self, rng: Generator) -> Picture:
        page = Image.fromarray(self.crop(rng, self.photos) if rng.random() < 0.4 else gradient(rng, SIDE))
        pen = ImageDraw.Draw(page)
        letters = list(string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + ".,:-()/" + " " * 18)
        top = 0
        while top < SIDE:
            size = int(log_uniform(rng, 13, 70))
            font = ImageFont.truetype(self.fonts[rng.integers(len(self.fonts))], size)
            is_japanese = "Mplus" in str(font.path) and rng.random() < 0.6
            line = "".join(rng.choice(KANA_AND_KANJI if is_japanese else letters, 2 * SIDE // size))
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
