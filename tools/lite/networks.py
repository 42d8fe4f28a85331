"""The built-in models' networks. Each adds what it makes to its input, enlarged by repeating pixels."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

# Multiples of the matrix units' 16.
NARROW, WIDE = 32, 64
# The outer layers are learnt in better-conditioned units: detail is far fainter than brightness, and the residual far
# fainter than the features.
DETAIL_GAIN, FLAT_GAIN, BIAS_GAIN, LAST_GAIN, LAST_BIAS_GAIN = 4, 0.3, 0.2, 0.05, 0.02
BYPASS_GAIN = 0.95

# For each part of a network, its layers as they are stored: weights, biases and PReLU slopes.
Folded = dict[str, list[tuple[Tensor, ...]]]


class Layers(nn.Module):
    """Convolutions of one shape. Their weights are one stack of matrices, for Muon."""

    def __init__(self, count: int, inputs: int, filters: int, side: int = 3) -> None:
        super().__init__()
        # A layer that keeps its width has a bypass, which lets a deep stack learn fast. It folds into the middle tap.
        self.side, self.has_bypass = side, inputs == filters
        gain, slope = (0.5, 0.7) if self.has_bypass else (1.2, 0.4)
        matrices = [nn.init.orthogonal_(torch.empty(filters, side * side * inputs), gain) for _ in range(count)]
        self.matrices = nn.Parameter(torch.stack(matrices))
        self.biases = nn.Parameter(torch.zeros(count, filters))
        self.slopes = nn.Parameter(torch.full((count, filters), slope))

    def folded(self, precision: torch.dtype) -> list[tuple[Tensor, ...]]:
        taps = self.matrices.unflatten(2, (self.side**2, -1))
        if self.has_bypass:
            identity = torch.eye(taps.shape[1], device=taps.device)[:, None]
            taps = taps + BYPASS_GAIN * functional.pad(identity, (0, 0, 4, 4))
        weights = taps.unflatten(2, (self.side, self.side)).permute(0, 1, 4, 2, 3)
        stacks = (weights, BIAS_GAIN * self.biases, self.slopes)
        return list(zip(*(stack.to(precision).unbind() for stack in stacks), strict=True))


def through(layers: list[tuple[Tensor, ...]], features: Tensor, stride: int = 1) -> Tensor:
    for weight, bias, slopes in layers:
        features = functional.prelu(functional.conv2d(features, weight, bias, stride, padding=1), slopes)
    return features


def enlarge(small: Tensor, parts: Folded) -> Tensor:
    """The first layer and the last sum keep the input's own precision."""
    [(last, last_bias)] = parts["last"]
    features = through(parts["before"], through(parts["first"], small).to(last.dtype))
    if "inner" in parts:
        # At half the size, a layer of twice the width costs the same and sees twice as far.
        coarse = through(parts["inner"], through(parts["down"], features, stride=2))
        # With no PReLU before the shuffle, upframe runs this layer, the shuffle and the sum as one kernel.
        [(up, up_bias, _)] = parts["up"]
        features = features + functional.pixel_shuffle(functional.conv2d(coarse, up, up_bias), 2)
        features = through(parts["after"], features)
    residual = functional.pixel_shuffle(functional.conv2d(features, last, last_bias, padding=1), 2)
    return residual.float() + functional.interpolate(small, scale_factor=2)


class Network(nn.Module):
    def __init__(self, before: int, inner: int = 0, after: int = 0) -> None:
        """The numbers of layers at the input's size, at half of it, and at the input's size again."""
        super().__init__()
        self.first = nn.Parameter(torch.randn(NARROW, 3, 3, 3) * 0.15)
        self.first_bias = nn.Parameter(torch.zeros(NARROW))
        self.slopes = nn.Parameter(torch.full((NARROW,), 0.4))
        parts = {"before": Layers(before, NARROW, NARROW)}
        if inner:
            parts |= {"down": Layers(1, NARROW, WIDE), "inner": Layers(inner, WIDE, WIDE)}
            parts |= {"up": Layers(1, WIDE, 4 * NARROW, side=1), "after": Layers(after, NARROW, NARROW)}
        self.parts = nn.ModuleDict(parts)
        self.last = nn.Parameter(torch.zeros(12, NARROW, 3, 3))
        self.last_bias = nn.Parameter(torch.zeros(12))

    def folded(self, precision: torch.dtype) -> Folded:
        flat = self.first.mean((2, 3), keepdim=True)
        first = DETAIL_GAIN * (self.first - flat) + FLAT_GAIN * flat
        return {name: layers.folded(precision) for name, layers in self.parts.items()} | {
            "first": [(first, BIAS_GAIN * self.first_bias, self.slopes)],
            "last": [((LAST_GAIN * self.last).to(precision), (LAST_BIAS_GAIN * self.last_bias).to(precision))],
        }

    def forward(self, small: Tensor) -> Tensor:
        return enlarge(small, self.folded(torch.float16 if small.is_cuda else torch.float32))

    def export(self, path: Path) -> None:
        """Writes ONNX, with weights that upframe can store exactly in half precision."""
        parts = {
            name: [tuple(tensor.detach().half().float().cpu().contiguous() for tensor in layer) for layer in layers]
            for name, layers in self.folded(torch.float32).items()
        }

        class Frozen(nn.Module):
            def forward(self, small: Tensor) -> Tensor:
                return enlarge(small, parts)

        sizes = {"input": {2: "height", 3: "width"}}
        example = (torch.zeros(1, 3, 64, 64),)
        torch.onnx.export(Frozen(), example, path, input_names=["input"], dynamic_axes=sizes, dynamo=False)
