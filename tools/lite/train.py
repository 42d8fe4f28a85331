"""Trains lite on the pairs from pairs.py and writes a checkpoint that `upframe convert` reads."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

WIDTH = 32
HIDDEN_LAYERS = 5
MUON_RATE = 0.004
ADAM_RATE = 0.001
WEIGHT_DECAY = 0.03
# Keeps half-precision gradients in range; neither optimiser minds the scale.
LOSS_SCALE = 64
# Errors well under one 8-bit level earn nothing more.
ERROR_FLOOR = (1 / 255) ** 2
# The outer layers are learnt in better-conditioned units: detail is far fainter than brightness, and the residual far
# fainter than the features.
DETAIL_GAIN, FLAT_GAIN, BIAS_GAIN, LAST_GAIN, LAST_BIAS_GAIN = 4, 0.3, 0.2, 0.05, 0.02
TO_YUV = ((0.2126, 0.7152, 0.0722), (-0.1146, -0.3854, 0.5), (0.5, -0.4542, -0.0458))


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
        hidden = self.hidden.half().view(HIDDEN_LAYERS, WIDTH, 3, 3, WIDTH).permute(0, 1, 4, 2, 3)
        weights = [first.half(), *hidden, (LAST_GAIN * self.last).half()]
        return list(
            zip(weights, [*(BIAS_GAIN * self.biases).half(), (LAST_BIAS_GAIN * self.last_bias).half()], strict=True)
        )

    def forward(self, small: Tensor) -> Tensor:
        *layers, last = [(weight.to(small.dtype), bias.to(small.dtype)) for weight, bias in self.convolutions()]
        features = small
        for layer, slopes in zip(layers, self.slopes.to(small.dtype), strict=True):
            features = functional.prelu(functional.conv2d(features, *layer, padding=1), slopes)
        residual = functional.conv2d(features, *last, padding=1).permute(0, 2, 3, 1).unflatten(3, (3, 4))
        return residual.float() + small.permute(0, 2, 3, 1)[..., None]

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
        tensors = {f"body.{2 * index + 1}.weight": slopes.half() for index, slopes in enumerate(self.slopes)}
        for index, (weight, bias) in enumerate(self.convolutions()):
            tensors |= {f"body.{2 * index}.weight": weight, f"body.{2 * index}.bias": bias}
        save_file({name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}, path)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Muon's Newton-Schulz iteration (Jordan et al., 2024): brings all singular values near 1."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


class Trainer:
    """Muon for the hidden layers and Adam for the rest. A step never waits for the device, so it can be captured."""

    def __init__(self, args: argparse.Namespace, device: torch.device) -> None:
        self.small, self.large, soft = (
            torch.from_numpy(np.load(args.pairs / f"{name}.npy", mmap_mode="c")).to(device)
            for name in ("small", "large", "soft")
        )
        odds = torch.where(soft, args.soft_weight, 1.0)
        odds[2::3] *= args.compressed_weight
        self.rows = torch.multinomial(odds, 1 << 20, replacement=True)
        self.rate: float = args.rate
        self.batch: int = args.batch
        self.span = torch.arange(args.patch, device=device)
        # A patch is mostly border and a frame is not, so borders count for little, but they must look right too.
        self.emphasis = functional.pad(torch.ones(args.patch - 6, args.patch - 6, device=device), [3] * 4, value=0.1)
        self.emphasis /= self.emphasis.sum() * 4
        self.to_yuv = torch.kron(torch.tensor(TO_YUV), torch.eye(4)).to(device)
        self.network = Lite().to(device)
        if args.start:
            self.network.load(args.start)
        self.momentum = torch.zeros_like(self.network.hidden)
        self.muon_rate, self.adam_rate, self.loss = (torch.zeros((), device=device) for _ in range(3))
        others = [parameter for parameter in self.network.parameters() if parameter is not self.network.hidden]
        self.on_gpu = device.type == "cuda"
        self.adam = torch.optim.Adam(others, self.adam_rate, (0.9, 0.99), fused=self.on_gpu, capturable=self.on_gpu)

    def set_progress(self, progress: float) -> None:
        share = self.rate * min(progress / 0.01, 1 - progress)
        self.muon_rate.fill_(MUON_RATE * share)
        self.adam_rate.fill_(ADAM_RATE * share)

    def step(self) -> None:
        device = self.span.device
        rows = self.rows[torch.randint(len(self.rows), (self.batch, 1, 1), device=device)]
        top, left = torch.randint(self.small.shape[1] - len(self.span) + 1, (2, self.batch, 1, 1), device=device)
        patches = (rows, top + self.span[:, None], left + self.span)
        small = self.small[patches].permute(0, 3, 1, 2)
        error = self.network(small if self.on_gpu else small.float()).flatten(3) - self.large[patches] / 255
        squares = (error @ self.to_yuv.T).square() * self.emphasis[..., None]
        planes = squares.sum((1, 2)).view(-1, 3, 4).sum(2)
        # The logarithm makes this each patch's PSNR, so hard patches do not drown out clean ones.
        loss = (0.75 * (planes[:, 0] + ERROR_FLOOR).log() + 0.25 * (planes[:, 1:].mean(1) + ERROR_FLOOR).log()).mean()

        self.network.zero_grad()
        (loss * LOSS_SCALE).backward()
        with torch.no_grad():
            for parameter in self.network.parameters():
                assert parameter.grad is not None
                parameter.grad.nan_to_num_(0, 0, 0)
            hidden = self.network.hidden
            assert hidden.grad is not None
            self.momentum.lerp_(hidden.grad, 0.05)
            hidden -= self.muon_rate * (orthogonalise(hidden.grad.lerp(self.momentum, 0.95)) + WEIGHT_DECAY * hidden)
            self.adam.step()
            self.loss.lerp_(loss, 0.01)

    def captured_step(self) -> Callable[[], None]:
        """The step as one CUDA graph: its kernels are too short to launch one by one."""
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(3):
                self.step()
        torch.cuda.current_stream().wait_stream(stream)
        self.network.zero_grad()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            self.step()
        replay: Callable[[], None] = graph.replay
        return replay


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path)
    parser.add_argument("checkpoint", type=Path, help="the .safetensors file to write")
    length = parser.add_mutually_exclusive_group(required=True)
    length.add_argument("--steps", type=int)
    length.add_argument("--seconds", type=float, help="fit the schedule into this time, loading included")
    parser.add_argument("--soft-weight", type=float, default=0.25, help="how often to draw blurred pairs, against 1")
    parser.add_argument("--compressed-weight", type=float, default=1.0, help="the same for compressed pairs")
    parser.add_argument("--start", type=Path, help="a checkpoint to go on from")
    parser.add_argument("--blend", type=float, default=1.0, help="keep only this share of the change from the start")
    parser.add_argument("--rate", type=float, default=1.0, help="multiplies the learning rates")
    parser.add_argument("--batch", type=int, default=48)
    parser.add_argument("--patch", type=int, default=64)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    launched = time.monotonic()
    torch.manual_seed(args.seed)
    torch.backends.cudnn.benchmark = True
    trainer = Trainer(args, torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    step = trainer.captured_step() if trainer.on_gpu else trainer.step
    initial = [parameter.detach().clone() for parameter in trainer.network.parameters()]
    started = time.monotonic()
    steps, reports, progress = 0, 0, 0.0
    while progress < 1:
        trainer.set_progress(progress)
        for _ in range(20):
            step()
        steps += 20
        decibels = -10 * trainer.loss.item() / np.log(10)
        elapsed = time.monotonic() - started
        progress = steps / args.steps if args.steps else elapsed / max(launched + args.seconds - started, 1)
        if min(progress, 1) * 20 >= reports + 1:
            reports = int(progress * 20)
            print(f"{args.checkpoint.name}: {steps} steps, {elapsed:.0f} s, {decibels:.2f} dB", flush=True)
            trainer.network.save(args.checkpoint)
    for parameter, before in zip(trainer.network.parameters(), initial, strict=True):
        parameter.detach().lerp_(before, 1 - args.blend)
    trainer.network.save(args.checkpoint)


if __name__ == "__main__":
    main()
