"""The restorers that `crisp` learns from, as upframe runs them at 2x."""

import json
from pathlib import Path

import torch
from filters import box_mean, lanczos
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

# As in upframe's colour fix: the side of a cell in input pixels, and the contrast under which tones only shift.
CELL, FLAT = 4, 6 / 255


def with_tones_of(small: Tensor, large: Tensor) -> Tensor:
    """Fits the difference in tone, around each cell, as a straight line of the large picture's own value."""
    made = functional.avg_pool2d(large, 2 * CELL)
    error = functional.avg_pool2d(small, CELL) - made
    made, error, square, product = (box_mean(value, 3) for value in (made, error, made * made, made * error))
    slope = (product - made * error) / (square - made * made + FLAT**2)
    slope, offset = (
        functional.interpolate(box_mean(value, 3), scale_factor=2 * CELL, mode="bilinear")
        for value in (slope, error - slope * made)
    )
    return large + slope * large + offset


class Teacher:
    """A 4x SRVGGNetCompact, from the file that `upframe convert` makes of it."""

    def __init__(self, path: Path, device: torch.device) -> None:
        self.precision = torch.float16 if device.type == "cuda" else torch.float32
        with safe_open(path, "pt") as file:
            operators = [node["op"] for node in json.loads(file.metadata()["upframe"])["graph"]["nodes"]]

            def weight(number: int) -> Tensor:
                tensor: Tensor = file.get_tensor(f"weight.{number}")
                return tensor.to(device, self.precision)

            self.layers = [
                (weight(op["conv"]["weight"]), weight(op["conv"]["bias"])) for op in operators if "conv" in op
            ]
            self.slopes = [weight(op["constant"]) for op in operators if "constant" in op]
        # animevideov3's 2x form halves with a plain bicubic filter. upframe halves a 4x model's result with Lanczos.
        self.is_bicubic = path.stem == "animevideov3"

    def __call__(self, small: Tensor) -> Tensor:
        small = small.clamp(0, 1)
        features = small.to(self.precision, memory_format=torch.channels_last)
        for (weight, bias), slopes in zip(self.layers, [*self.slopes, None], strict=True):
            features = functional.conv2d(features, weight, bias, padding=1)
            if slopes is not None:
                features = functional.prelu(features, slopes)
        large = functional.pixel_shuffle(features.float(), 4) + functional.interpolate(small, scale_factor=4)
        if self.is_bicubic:
            large = functional.interpolate(large, scale_factor=0.5, mode="bicubic")
        else:
            large = lanczos(large.clamp(0, 1), 0.5)
        return with_tones_of(small, large.clamp(0, 1)).clamp(0, 1)
