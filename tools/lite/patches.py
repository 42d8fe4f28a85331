"""The clips on the training device, with their teachers' pictures, and the patches that are drawn from them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from filters import detail, lanczos, to_yuv
from recipes import Recipe
from teachers import Teacher
from torch import Tensor
from torch.nn import functional

# Yardsticks are kept for squares of this many small pixels.
CELL = 8
# Errors under those of rounding to 8 bits earn nothing more.
ERROR_FLOOR = (0.35 / 255) ** 2
# This many patches of a batch come again at its end, from the other frame of their clips.
PAIRS = 8


class Batch(NamedTuple):
    small: Tensor
    truth: Tensor
    taught: Tensor
    # Lanczos's squared error, and the squared distance of its detail from the teacher's, in luma and in chroma.
    errors: Tensor
    distances: Tensor
    trust: Tensor
    # Where each pair's second patch lies in its first, in large pixels.
    shifts: Tensor


def cell_squares(difference: Tensor) -> Tensor:
    squares = functional.avg_pool2d(to_yuv(difference).square(), 2 * CELL)
    return torch.stack([squares[:, 0], squares[:, 1:].mean(1)], 1)


class Patches:
    """The arrays have a row for each frame, so frames 2n and 2n + 1 are one clip's."""

    def __init__(self, clips: np.ndarray, recipe: Recipe, pictures: Path, device: torch.device) -> None:
        self.recipe, self.device = recipe, device
        self.small, self.truth = (self.upload(clips[name]).flatten(0, 1) for name in ("small", "large"))
        self.pans, drawn, harm, heed = (
            self.upload(clips[name]).repeat_interleave(2, 0) for name in ("pan", "drawn", "harm", "heed")
        )
        self.taught, self.trust = self.truth.clone(), torch.zeros_like(heed)
        for name, (least, most) in recipe.trust.items():
            rows = (drawn == (name == "animevideov3")) & (heed > 0)
            self.trust += rows * heed * (least + harm * (most - least))
            self.teach(Teacher(pictures / "teachers" / f"{name}.safetensors", device), rows)
        cells = []
        for small, *larges in zip(*(array.split(64) for array in (self.small, self.truth, self.taught)), strict=True):
            plain = lanczos(small.permute(0, 3, 1, 2).float(), 2)
            truth, taught = (large.permute(0, 3, 1, 2) / 255 for large in larges)
            cells.append(torch.cat([cell_squares(plain - truth), cell_squares(detail(plain - taught))], 1))
        # The last row and column are left out, so that a patch can be moved off the codec's grid.
        self.yardsticks = functional.avg_pool2d(torch.cat(cells)[..., :-1, :-1], recipe.patch // CELL, 1) + ERROR_FLOOR
        # A picture's PSNR is decided where its errors are large, so patches are drawn by their share of them.
        odds = self.yardsticks[:, 0] / self.yardsticks[:, 0].mean((1, 2), keepdim=True)
        chosen = torch.multinomial(odds.flatten(), 1 << 23, replacement=True)
        self.places = torch.stack(torch.unravel_index(chosen, odds.shape), 1)

    def upload(self, array: np.ndarray) -> Tensor:
        parts = torch.from_numpy(array).split(64)
        whole = torch.empty(array.shape, dtype=parts[0].dtype, device=self.device)
        for target, part in zip(whole.split(64), parts, strict=True):
            target.copy_(part)
        return whole

    def teach(self, teacher: Teacher, rows: Tensor) -> None:
        for some in rows.nonzero()[:, 0].split(32):
            large = teacher(self.small[some].permute(0, 3, 1, 2).float())
            self.taught[some] = (large * 255).round().byte().permute(0, 2, 3, 1)

    def draw(self) -> Batch:
        count, device = self.recipe.batch - PAIRS, self.device
        places = self.places[torch.randint(len(self.places), (count,), device=device)]
        firsts, corners = places[:, 0], CELL * places[:, 1:] + torch.randint(CELL, (count, 2), device=device)
        # A step of one small pixel shows whether the network minds where its strides fall.
        steps = torch.randint(2, (PAIRS, 2), device=device)
        pans = self.pans[firsts[:PAIRS]] * (1 - 2 * (firsts[:PAIRS, None] % 2))
        rows, corners = torch.cat([firsts, firsts[:PAIRS] ^ 1]), torch.cat([corners, corners[:PAIRS] + steps])
        cells = torch.cat([places[:, 1:], places[:PAIRS, 1:]])
        errors, distances = self.yardsticks[rows, :, cells[:, 0], cells[:, 1]].chunk(2, 1)

        def cut(frames: Tensor, scale: int) -> Tensor:
            return crop(frames, rows, scale * corners, scale * self.recipe.patch).permute(0, 3, 1, 2).float()

        pictures = cut(self.small, 1), cut(self.truth, 2) / 255, cut(self.taught, 2) / 255
        return Batch(*pictures, errors, distances, self.trust[rows], pans + 2 * steps)


def crop(frames: Tensor, rows: Tensor, corners: Tensor, side: int) -> Tensor:
    """A square from each of these rows of `frames`, whose second and third axes run down and across."""
    down, across = (corners[..., None] + torch.arange(side, device=frames.device)).unbind(1)
    return frames[rows[:, None, None], down[:, :, None], across[:, None]]
