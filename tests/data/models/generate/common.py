"""The test frame, random weights and onnxruntime."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch

FOLDER = Path(__file__).resolve().parent.parent

# Pictures of shape [channels, height, width], by the path of the model that made them.
Outputs = dict[str, np.ndarray]


def frame(width: int = 11, height: int = 7) -> np.ndarray:
    """The same picture as the Rust tests make, of shape [1, 3, height, width]."""
    c, y, x = np.mgrid[:3, :height, :width]
    return ((37 * x + 101 * y + 53 * c + 7 * x * y) % 256 / 255).astype(np.float32)[None]


def randomise(network: torch.nn.Module, gain: float = 1.2) -> torch.nn.Module:
    """Weights that keep the signal's size from layer to layer, so that every layer shows in the output."""
    torch.manual_seed(1)
    for weight in network.parameters():
        weight.data.normal_(0, gain / weight[0].numel() ** 0.5 if weight.dim() > 1 else 0.2)
    return network.eval()


def run_onnx(model: Path | bytes, picture: np.ndarray) -> np.ndarray:
    session = onnxruntime.InferenceSession(model)
    return session.run(None, {session.get_inputs()[0].name: picture})[0][0].astype(np.float32)
