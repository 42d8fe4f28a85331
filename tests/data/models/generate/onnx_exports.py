"""ONNX files as PyTorch's two exporters write them, with onnxruntime's outputs."""

from pathlib import Path

import numpy as np
import onnx
import torch
from common import FOLDER, Outputs, frame, randomise, run_onnx
from onnx_graphs import graph, node
from spandrel.architectures import RealCUGAN
from state_dicts import narrowed
from torch import Tensor, nn
from torch.nn import functional

# Height and width.
Size = tuple[int, int]


class Upscaler(nn.Module):
    """Grouped, depthwise and dilated convolutions, a shuffle and a residual."""

    def __init__(self) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Conv2d(3, 6, 3, padding=1),
            nn.PReLU(6),
            nn.Conv2d(6, 6, 3, padding=2, dilation=2, groups=2),
            nn.LeakyReLU(0.1),
            nn.Conv2d(6, 6, (1, 5), padding=(0, 2), groups=6, bias=False),
            nn.ReLU(),
            nn.Conv2d(6, 12, 3, padding=1, padding_mode="reflect"),
            nn.PixelShuffle(2),
        )

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + functional.interpolate(x, scale_factor=2, mode="nearest")).clamp(-1, 1.5)


class Attention(nn.Module):
    """Channel attention, splitting, a channel shuffle, many activations, and sizes taken from shapes."""

    def __init__(self) -> None:
        super().__init__()
        self.head, self.tail = nn.Conv2d(3, 6, 3, padding=1), nn.Conv2d(6, 3, 3, padding=1, padding_mode="replicate")
        self.norm = nn.BatchNorm2d(6)
        self.norm.running_mean += torch.linspace(-0.3, 0.3, 6)
        self.norm.running_var += torch.linspace(-0.9, -0.5, 6)
        self.gate = nn.Sequential(nn.Linear(6, 2), nn.Tanh(), nn.Linear(2, 6, bias=False), nn.Hardsigmoid())

    def forward(self, x: Tensor) -> Tensor:
        n, _, h, w = x.shape
        y = self.head(x - torch.tensor([0.4, 0.5, 0.3]).view(1, 3, 1, 1))
        y = self.norm(functional.gelu(y)) + y * self.gate(y.mean((2, 3))).view(n, 6, 1, 1).expand_as(y)
        a, b, c = y.chunk(3, dim=1)
        y = torch.cat([functional.silu(a) + functional.mish(b), functional.hardswish(b), functional.elu(c)], 1)
        y = y.view(n, 2, 3, h, w).transpose(1, 2).reshape(n, 6, h, w)
        y = (y - y.mean(1, keepdim=True)) / (y.pow(2).mean(1, keepdim=True) + 0.5).sqrt()
        y = functional.interpolate(y * functional.adaptive_avg_pool2d(y, 1).sigmoid(), (3 * h, 3 * w), mode="bilinear")
        return 1 - self.tail(y)[:, [2, 0, 1]] + functional.interpolate(x, scale_factor=3, mode="bicubic")


class Restorer(nn.Module):
    """A 1x U-net, which works only on multiples of 4 unless it pads itself."""

    def __init__(self, pads: bool) -> None:
        super().__init__()
        self.pads = pads
        self.head, self.down = nn.Conv2d(12, 4, 3, padding=1), nn.Conv2d(4, 4, 3, stride=2, padding=1)
        self.up = nn.ConvTranspose2d(4, 4, 3, stride=2, padding=1, output_padding=1, groups=2)
        self.tail = nn.ConvTranspose2d(4, 3, 4, stride=2, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        h, w = x.shape[2:]
        if self.pads:
            x = functional.pad(x, (0, (8 - w % 8) % 8, 0, (8 - h % 8) % 8), mode="replicate")
        y = self.head(functional.pixel_unshuffle(x, 2))
        y = self.tail(y + self.up(self.down(y).relu() + functional.avg_pool2d(y, 2))) + x
        return y[:, :, :h, :w] if self.pads else y


def export(
    name: str, network: nn.Module, opset: int, channels: int = 3, fixed: bool = False, size: Size = (16, 24)
) -> Path:
    path = FOLDER / "onnx" / name
    axes = None if fixed else {"input": {0: "batch", 2: "height", 3: "width"}}
    example = torch.rand(1, channels, *size).to(next(network.parameters()).dtype)
    torch.onnx.export(
        network, example, path, opset_version=opset, input_names=["input"], dynamic_axes=axes, dynamo=False
    )
    return path


def export_with_dynamo(name: str, network: nn.Module) -> Path:
    """The newer exporter, which keeps large weights in a second file."""
    path, side = FOLDER / "onnx" / name, torch.export.Dim.DYNAMIC
    program = torch.onnx.export(
        network, (torch.rand(1, 3, 21, 29),), dynamic_shapes=({2: side, 3: side},), verbose=False
    )
    model = program.model_proto
    # These hold stack traces, with the paths of whoever runs this.
    for part in (model.graph, *model.graph.node, *model.graph.value_info, *model.graph.input, *model.graph.output):
        del part.metadata_props[:]
    onnx.save(model, path, save_as_external_data=True, location=f"{name}.data", size_threshold=256)
    return path


def on_luma(path: Path, scale: int, border: int) -> np.ndarray:
    """The usual recipe for a one-channel network: YCbCr, the network on Y, bicubic on Cb and Cr, and back."""
    to_ycbcr = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
    ycbcr = np.einsum("ij,njyx->niyx", to_ycbcr, frame())
    resize = node("Resize", ["x", "", "scales"], "y", mode="cubic", cubic_coeff_a=-0.5)
    enlarged = run_onnx(graph([resize], {"scales": [1.0, 1.0, scale, scale]}).SerializeToString(), ycbcr)
    enlarged[:1] = run_onnx(path, np.pad(ycbcr[:, :1], [(0, 0), (0, 0), (border, border), (border, border)], "reflect"))
    return np.einsum("ij,jyx->iyx", np.linalg.inv(to_ycbcr), enlarged)


def write() -> Outputs:
    upscaler, attention, restorer = randomise(Upscaler()), randomise(Attention()), randomise(Restorer(pads=True))
    paths = [export(f"upscaler-opset{opset}.onnx", upscaler, opset) for opset in (9, 10, 11, 13, 20)]
    paths += [export(f"attention-opset{opset}.onnx", attention, opset) for opset in (11, 20)]
    paths += [export(f"self-padding-opset{opset}.onnx", restorer, opset) for opset in (11, 17)]
    paths += [export_with_dynamo("attention-dynamo.onnx", attention)]
    paths += [export_with_dynamo("self-padding-dynamo.onnx", restorer)]
    outputs = {path: run_onnx(path, frame()) for path in paths}

    # Exported for one size and run at another, so the open export gives the expected picture.
    outputs[export("attention-fixed-size.onnx", attention, 17, fixed=True)] = outputs[paths[6]]
    outputs[export("self-padding-fixed-size.onnx", restorer, 17, fixed=True, size=(45, 67))] = outputs[paths[8]]
    # An export at an even size leaves out the crop that odd sizes need.
    with narrowed(lambda channels: channels if channels == 3 else max(channels // 32, 2)):
        cugan = randomise(nn.Sequential(RealCUGAN.UpCunet2x(pro=True)))
    with torch.no_grad():
        outputs[export("cugan.onnx", cugan, 17, size=(24, 32))] = cugan(torch.from_numpy(frame(21, 23)))[0].numpy()
    path = export("upscaler-f16.onnx", randomise(Upscaler()).half(), 17)
    outputs[path] = run_onnx(path, frame().astype(np.float16))
    path = export("unet.onnx", randomise(Restorer(pads=False)), 13)
    outputs[path] = run_onnx(path, np.pad(frame(), [(0, 0), (0, 0), (0, 1), (0, 1)], "reflect"))[:, :7, :11]

    espcn = nn.Sequential(nn.Conv2d(1, 4, 5, padding=2), nn.Tanh(), nn.Conv2d(4, 9, 3, padding=1), nn.PixelShuffle(3))
    path = export("espcn.onnx", randomise(espcn), 9, channels=1)
    outputs[path] = on_luma(path, scale=3, border=0)
    srcnn = nn.Sequential(nn.Conv2d(1, 4, 9), nn.ReLU(), nn.Conv2d(4, 2, 1), nn.ReLU(), nn.Conv2d(2, 1, 5))
    path = export("srcnn.onnx", randomise(srcnn), 12, channels=1)
    outputs[path] = on_luma(path, scale=1, border=6)
    return {f"onnx/{path.name}": output for path, output in outputs.items()}
