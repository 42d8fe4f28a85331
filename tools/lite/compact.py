"""lite's network, and its checkpoints in the layout that `upframe convert` reads."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 32
HIDDEN_LAYERS = 6
# The outer layers are learnt in better-conditioned units: detail is far fainter than brightness, and the residual far
# fainter than the features.
DETAIL_GAIN, FLAT_GAIN, BIAS_GAIN, LAST_GAIN, LAST_BIAS_GAIN = 4, 0.3, 0.2, 0.05, 0.02


class Lite(nn.Module):
    """SRVGGNetCompact at 2x, without its final pixel shuffle."""

    def __init__(self) -> None:
        super().__init__()
        hidden = torch.stack([nn.init.orthogonal_(torch.empty(WIDTH, WIDTH * 9), 1.2) for _ in range(HIDDEN_LAYERS)])
        self.hidden = nn.Parameter(hidden)
        self.first = nn.Parameter(torch.randn(WIDTH, 3, 3, 3) * 0.15)
        self.last = nn.Parameter(torch.zeros(12, WIDTH, 3, 3))
        self.biases = nn.Parameter(torch.zeros(HIDDEN_LAYERS + 1, WIDTH))
        self.last_bias = nn.Parameter(torch.zeros(12))
        self.slopes = nn.Parameter(torch.full((HIDDEN_LAYERS + 1, WIDTH), 0.4))

    def convolutions(self) -> list[tuple[Tensor, Tensor]]:
        """Weights and biases as they are stored."""
        flat = self.first.mean((2, 3), keepdim=True)
        first = DETAIL_GAIN * (self.first - flat) + FLAT_GAIN * flat
        hidden = self.hidden.view(HIDDEN_LAYERS, WIDTH, 3, 3, WIDTH).permute(0, 1, 4, 2, 3)
        weights = [first, *hidden, LAST_GAIN * self.last]
        return list(zip(weights, [*(BIAS_GAIN * self.biases), LAST_BIAS_GAIN * self.last_bias], strict=True))

    def forward(self, small: Tensor, precision: torch.dtype) -> Tensor:
        """Takes and gives pictures with their channels last. The first layer keeps the input's own precision."""
        features = small.permute(0, 3, 1, 2)
        for (weight, bias), slopes in zip(self.convolutions(), [*self.slopes, None], strict=True):
            features = functional.conv2d(features, weight.to(features.dtype), bias.to(features.dtype), padding=1)
            if slopes is not None:
                features = functional.prelu(features.to(precision), slopes.to(precision))
        return features.permute(0, 2, 3, 1).unflatten(3, (3, 4)).float() + small[..., None]

    def load(self, path: Path) -> None:
        tensors = load_file(path)
        layers = range(0, 2 * HIDDEN_LAYERS + 3, 2)
        first, *hidden, last = (tensors[f"body.{index}.weight"].float() for index in layers)
        *biases, last_bias = (tensors[f"body.{index}.bias"].float() for index in layers)
        flat = first.mean((2, 3), keepdim=True)
        parameters = {
            "first": (first - flat) / DETAIL_GAIN + flat / FLAT_GAIN,
            "hidden": torch.stack(hidden).permute(0, 1, 3, 4, 2).flatten(2),
            "last": last / LAST_GAIN,
            "biases": torch.stack(biases) / BIAS_GAIN,
            "last_bias": last_bias / LAST_BIAS_GAIN,
            "slopes": torch.stack([tensors[f"body.{index + 1}.weight"] for index in layers[:-1]]),
        }
        self.load_state_dict(parameters)

    def save(self, path: Path) -> None:
        tensors = {f"body.{2 * index + 1}.weight": slopes for index, slopes in enumerate(self.slopes)}
        for index, (weight, bias) in enumerate(self.convolutions()):
            tensors |= {f"body.{2 * index}.weight": weight, f"body.{2 * index}.bias": bias}
        save_file({name: tensor.detach().half().cpu().contiguous().clone() for name, tensor in tensors.items()}, path)
