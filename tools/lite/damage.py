"""What happens to video on its way to a user: halving, 4:2:0, old enlargements, halos, fields, noise and codecs."""

from fractions import Fraction

import av
import cv2
import numpy as np
from canvases import Picture, log_uniform
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float32]

DOWNSCALERS = {"bicubic": 0.34, "lanczos": 0.32, "area": 0.3, "bilinear": 0.02, "blurred": 0.02}
LEFT_SITED_TAPS = np.array([tap / 32 for tap in (-1, 0, 9, 16, 9, 0, -1)], np.float32)
LUMA_WEIGHTS = {"bt709": (0.2126, 0.7152, 0.0722), "bt601": (0.299, 0.587, 0.114)}
DECODERS = {"libx264": "h264", "libvpx-vp9": "vp9"}


def pick(rng: Generator, shares: dict[str, float]) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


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


def encoder_options(rng: Generator, codec: str, crf: float) -> dict[str, str]:
    """Settings that lose about as much as x264 does at this CRF."""
    match codec:
        case "libx264":
            return {"preset": str(rng.choice(["veryfast", "medium", "medium"])), "crf": f"{crf:.1f}"}
        case "libvpx-vp9":
            return {"crf": str(min(63, round(2 * crf - 14))), "b": "0", "cpu-used": "5", "lag-in-frames": "0"}
        case _:
            quantiser = str(round(7 * 2 ** ((crf - 28) / 7)))
            return {"qmin": quantiser, "qmax": quantiser, "bf": str(rng.choice([0, 2]))}


def compress(rng: Generator, frames: list[Picture], codec: str, crf: float) -> list[Picture]:
    encoder = av.CodecContext.create(codec, "w")
    encoder.width = encoder.height = frames[0].shape[1]
    encoder.pix_fmt, encoder.time_base, encoder.thread_count = "yuv420p", Fraction(1, 25), 1
    encoder.options = encoder_options(rng, codec, crf)
    pictures = [av.VideoFrame.from_ndarray(frame, "yuv420p") for frame in frames]
    for number, picture in enumerate(pictures):
        picture.pts = number
    packets = [packet for picture in [*pictures, None] for packet in encoder.encode(picture)]
    decoder = av.CodecContext.create(DECODERS.get(codec, codec), "r")
    decoder.thread_count = 1
    return [picture.to_ndarray() for packet in [*packets, None] for picture in decoder.decode(packet)]


def through_codec(rng: Generator, frames: list[Floats], codec: str, crf: float) -> list[Floats]:
    layout = Yuv420(rng)
    return [layout.unpack(frame) for frame in compress(rng, [layout.pack(frame) for frame in frames], codec, crf)]


def resized(frames: list[Floats], side: int, method: int) -> list[Floats]:
    return [np.asarray(cv2.resize(frame, (side, side), interpolation=method), np.float32) for frame in frames]


def with_halos(rng: Generator, frames: list[Floats]) -> list[Floats]:
    """An unsharp mask. A tape player's works only along the lines."""
    across, amount = rng.uniform(0.7, 2), rng.uniform(0.3, 1.2)
    down = across if rng.random() < 0.6 else 0.01
    blurred = (cv2.GaussianBlur(frame, (0, 0), across, sigmaY=down) for frame in frames)
    return [
        np.asarray(frame + amount * (frame - soft), np.float32) for frame, soft in zip(frames, blurred, strict=True)
    ]


def deinterlaced(rng: Generator, frames: list[Floats]) -> list[Floats]:
    """One field, with the other's lines partly guessed from it and partly left over from the frame before."""
    guessed, combed, parity = rng.uniform(0.3, 1), rng.choice([0, rng.uniform(0, 0.5)]), rng.integers(2)
    results = [frame.copy() for frame in frames]
    for result, frame, before in zip(results, frames, [frames[0], *frames], strict=False):
        between = cv2.filter2D(frame, -1, np.array([[0.5], [0], [0.5]], np.float32))
        lines = guessed * between + (1 - guessed) * (combed * before + (1 - combed) * frame)
        result[parity::2] = lines[parity::2]
    return results


def with_noise(rng: Generator, frames: list[Floats], most: float) -> list[Floats]:
    """Fresh noise in each frame, from white to grainy, and from grey to coloured."""
    level, tint, size = log_uniform(rng, 1.2, most), rng.choice([0, 0.5, 1.5]), rng.choice([0.01, 0.01, 0.5, 0.8])

    def noise(shape: tuple[int, ...]) -> Floats:
        white = rng.standard_normal((*shape[:2], 1), np.float32)
        grain = cv2.GaussianBlur(white + np.float32(tint) * rng.standard_normal(shape, np.float32), (5, 5), size)
        return np.asarray(grain * (level / grain.std()), np.float32)

    return [frame + noise(frame.shape) for frame in frames]
