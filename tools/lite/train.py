"""Trains lite on the pairs from pairs.py and writes a checkpoint that `upframe convert` reads."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from compact import Lite
from layout import ARRAYS, CELL, TO_YUV
from torch import Tensor
from torch.nn import functional

MUON_RATE = 0.004
ADAM_RATE = 0.001
WEIGHT_DECAY = 0.03
# Keeps half-precision gradients in range; neither optimiser minds the scale.
LOSS_SCALE = 64
# Errors under those of rounding to 8 bits earn nothing more.
ERROR_FLOOR = (0.35 / 255) ** 2
LUMA_SHARE = 0.8
CARDS, CARD_SIDE = 4, 16
EDGE_SLACK = 0.02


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
        self.small, self.large, lanczos, compressed = (
            torch.from_numpy(np.load(args.pairs / f"{name}.npy", mmap_mode="c")).to(device) for name in ARRAYS
        )
        # A picture's PSNR is decided where its errors are large, so patches are drawn by their share of them.
        self.yardsticks = functional.avg_pool2d(lanczos, args.patch // CELL, 1) + ERROR_FLOOR
        luma = self.yardsticks[:, 0]
        odds = luma / luma.mean((1, 2), keepdim=True)
        odds[compressed] *= args.compressed_weight
        drawn = torch.multinomial(odds.flatten(), 1 << 22, replacement=True)
        self.places = torch.stack(torch.unravel_index(drawn, odds.shape))
        self.rate: float = args.rate
        self.batch: int = args.batch
        self.card_weight: float = args.card_weight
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
        self.precision = torch.float32 if args.float32 else torch.float16 if self.on_gpu else torch.bfloat16
        self.adam = torch.optim.Adam(others, self.adam_rate, (0.9, 0.99), fused=True, capturable=self.on_gpu)
        # The activations cost as much as the convolutions until they are fused.
        self.objective = torch.compile(self.losses)

    def set_progress(self, progress: float) -> None:
        share = self.rate * min(progress / 0.01, 1 - progress)
        self.muon_rate.fill_(MUON_RATE * share)
        self.adam_rate.fill_(ADAM_RATE * share)

    def cards(self) -> Tensor:
        """Plain pictures: one colour, or two that meet at a straight edge."""
        device = self.span.device
        greys, tints = (torch.rand(2, CARDS, 1, 1, channels, device=device) for channels in (1, 3))
        colours = (greys.lerp(tints, torch.rand(CARDS, 1, 1, 1, device=device)) * 1.2 - 0.1).clamp(0, 1)
        edges = torch.randint(-CARD_SIDE, CARD_SIDE, (CARDS, 1, 1, 1), device=device)
        cards = torch.where(self.span[:CARD_SIDE, None] < edges, *colours).expand(-1, CARD_SIDE, -1, -1)
        return torch.cat([cards[::2], cards[1::2].transpose(1, 2)])

    def losses(self, small: Tensor, large: Tensor, yardsticks: Tensor, cards: Tensor) -> tuple[Tensor, Tensor]:
        """The error as a share of Lanczos's, and how far the cards leave their own colours, in levels squared."""
        error = self.network(small, self.precision).flatten(3) - large / 255
        squares = (error @ self.to_yuv.T).square() * self.emphasis[..., None]
        planes = squares.sum((1, 2)).view(-1, 3, 4).sum(2) + ERROR_FLOOR
        shares = LUMA_SHARE * planes[:, 0] / yardsticks[:, 0]
        shares = shares + (1 - LUMA_SHARE) * planes[:, 1:].mean(1) / yardsticks[:, 1]

        enlarged = self.network(cards, self.precision)
        least, most = (bound[..., None] for bound in (cards.amin((1, 2), True), cards.amax((1, 2), True)))
        # An edge may overshoot a little: in real pictures that is often right.
        slack = EDGE_SLACK * (most - least)
        excess = (least - slack - enlarged).relu() + (enlarged - most - slack).relu()
        return shares.mean(), (255 * excess).square().mean()

    def step(self) -> None:
        picks = torch.randint(self.places.shape[1], (self.batch,), device=self.span.device)
        rows, tops, lefts = self.places[:, picks]
        down, across = CELL * tops[:, None] + self.span, CELL * lefts[:, None] + self.span
        patches = (rows[:, None, None], down[:, :, None], across[:, None])
        yardsticks = self.yardsticks[rows, :, tops, lefts]
        loss, overshoot = self.objective(self.small[patches].float(), self.large[patches], yardsticks, self.cards())

        self.network.zero_grad()
        ((loss + self.card_weight * overshoot) * LOSS_SCALE).backward()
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
    parser.add_argument("--compressed-weight", type=float, default=2.0, help="how often to draw compressed pairs")
    parser.add_argument("--card-weight", type=float, default=0.05, help="what an overshoot on plain pictures costs")
    parser.add_argument("--start", type=Path, help="a checkpoint to go on from")
    parser.add_argument("--rate", type=float, default=1.0, help="multiplies the learning rates")
    parser.add_argument("--batch", type=int, default=48)
    parser.add_argument("--patch", type=int, default=64)
    parser.add_argument("--float32", action="store_true", help="far faster on a CPU without bfloat16")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    launched = time.monotonic()
    torch.manual_seed(args.seed)
    torch.backends.cudnn.benchmark = True
    trainer = Trainer(args, torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    step = trainer.captured_step() if trainer.on_gpu else trainer.step
    started = time.monotonic()
    steps, reports, progress = 0, 0, 0.0
    while progress < 1:
        trainer.set_progress(progress)
        for _ in range(20):
            step()
        steps += 20
        decibels = -10 * np.log10(trainer.loss.item())
        elapsed = time.monotonic() - started
        progress = steps / args.steps if args.steps else elapsed / max(launched + args.seconds - started, 1)
        if min(progress, 1) * 20 >= reports + 1:
            reports = int(progress * 20)
            print(f"{args.checkpoint.name}: {steps} steps, {elapsed:.0f} s, {decibels:+.2f} dB", flush=True)
            trainer.network.save(args.checkpoint)
    trainer.network.save(args.checkpoint)


if __name__ == "__main__":
    main()
