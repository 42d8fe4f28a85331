"""Filters on batches of planar pictures."""

import torch
from torch import Tensor


def to_yuv(rgb: Tensor) -> Tensor:
    red, green, blue = rgb.unbind(1)
    luma = 0.2126 * red + 0.7152 * green + 0.0722 * blue
    return torch.stack([luma, (blue - luma) / 1.8556, (red - luma) / 1.5748], 1)


def box_mean(pictures: Tensor, side: int) -> Tensor:
    def matrix(count: int) -> Tensor:
        places = torch.arange(count, device=pictures.device)
        taps = ((places[:, None] - places).abs() <= side // 2).float()
        return taps / taps.sum(1, keepdim=True)

    return matrix(pictures.shape[2]) @ pictures @ matrix(pictures.shape[3]).T


def detail(pictures: Tensor) -> Tensor:
    return pictures - box_mean(pictures, 9)


def lanczos(pictures: Tensor, scale: float) -> Tensor:
    def matrix(side: int) -> Tensor:
        source, target = (torch.arange(int(count), device=pictures.device) + 0.5 for count in (side, side * scale))
        distance = (target[:, None] / scale - source) * min(scale, 1)
        taps = distance.sinc() * (distance / 3).sinc() * (distance.abs() < 3)
        return taps / taps.sum(1, keepdim=True)

    return matrix(pictures.shape[2]) @ pictures @ matrix(pictures.shape[3]).T
