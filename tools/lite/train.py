"""Trains a built-in model, and writes an ONNX file that `upframe convert` reads."""

import argparse
import copy
import dataclasses
from collections.abc import Callable
from pathlib import Path

import losses
import torch
from clips import Clips
from networks import Network
from patches import Batch, Patches
from recipes import RECIPES
from torch import Tensor

MUON_RATE = 0.004
ADAM_RATE = 0.001
WEIGHT_DECAY = 0.03
WARM_UP_STEPS = 300
SETTLING_STEPS, SETTLING_RATE = 1500, 8e-5
# Keeps half-precision gradients in range; neither optimiser minds the scale.
LOSS_SCALE = 64


def orthogonalise(matrices: Tensor) -> Tensor:
    """Muon's Newton-Schulz iteration (Jordan et al., 2024): brings all singular values near 1."""
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).bfloat16()
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


class Trainer:
    """Muon for the hidden layers and Adam for the rest. A step never waits for the device, so it can be captured."""

    def __init__(self, network: Network, patches: Patches) -> None:
        self.device, self.on_gpu = patches.device, patches.device.type == "cuda"
        self.network = network.to(self.device)
        self.costs = {name: torch.tensor(cost, device=self.device) for name, cost in patches.recipe.costs.items()}
        self.means = {name: torch.zeros((), device=self.device) for name in ("error", *self.costs)}
        self.muon_rate, self.adam_rate = (torch.zeros((), device=self.device) for _ in range(2))
        stacks = {name: stack for name, stack in network.named_parameters() if name.endswith("matrices")}
        self.momenta = [(stack, torch.zeros_like(stack)) for stack in stacks.values()]
        others = [parameter for name, parameter in network.named_parameters() if name not in stacks]
        self.adam = torch.optim.Adam(others, self.adam_rate, (0.9, 0.99), fused=True, capturable=self.on_gpu)
        # The activations and the losses cost more than the convolutions until they are fused.
        self.draw, self.measure, self.update = (torch.compile(part) for part in (patches.draw, self.terms, self.muon))

    def terms(self, batch: Batch) -> dict[str, Tensor]:
        cards = losses.cards(2, batch.small.shape[-1], self.device)
        large, enlarged_cards = self.network(torch.cat([batch.small, cards])).split([len(batch.small), len(cards)])
        return losses.terms(large, batch, list(self.costs)) | {"overshoot": losses.overshoot(cards, enlarged_cards)}

    def muon(self) -> None:
        for stack, momentum in self.momenta:
            assert stack.grad is not None
            momentum.lerp_(stack.grad, 0.05)
            stack -= self.muon_rate * (orthogonalise(stack.grad.lerp(momentum, 0.95)) + WEIGHT_DECAY * stack)

    def step(self) -> None:
        terms = self.measure(self.draw())
        loss = terms["error"] + sum(cost * terms[name] for name, cost in self.costs.items())
        self.network.zero_grad()
        (loss * LOSS_SCALE).backward()
        with torch.no_grad():
            for parameter in self.network.parameters():
                if parameter.grad is not None:
                    parameter.grad.nan_to_num_(0, 0, 0)
            self.update()
            self.adam.step()
            for name, term in terms.items():
                self.means[name].lerp_(term, 0.002)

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

    def set_rate(self, share: float) -> None:
        self.muon_rate.fill_(MUON_RATE * share)
        self.adam_rate.fill_(ADAM_RATE * share)


def settle(network: Network, patches: Patches) -> None:
    """Takes out what is left of overshoot on cards, above all at a frame's border, and changes little else.

    The changes are near the rounding of half precision, so this runs on the CPU.
    """
    frozen = copy.deepcopy(network.cpu()).requires_grad_(False)
    adam = torch.optim.Adam(network.parameters(), SETTLING_RATE, (0.9, 0.99))
    for number in range(SETTLING_STEPS):
        adam.param_groups[0]["lr"] = SETTLING_RATE * min(number / 50, 1 - number / SETTLING_STEPS)
        small, cards = patches.draw().small[:4, :, :48, :48].cpu(), losses.cards(8, 24, torch.device("cpu"))
        drift = (255 * (network(small) - frozen(small))).square().mean()
        worst = losses.excess(cards, network(cards)).flatten(1).topk(24).values.mean()
        adam.zero_grad()
        (drift + worst).backward()
        adam.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=RECIPES)
    parser.add_argument("pictures", type=Path, help="the folder that tools/lite/fetch filled")
    parser.add_argument("output", type=Path, help="the .onnx file to write")
    parser.add_argument("--clips", type=int, help="how many to make; each takes 4 MB of the GPU's memory")
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    recipe = RECIPES[args.model]
    recipe = dataclasses.replace(recipe, clips=args.clips or recipe.clips, steps=args.steps or recipe.steps)

    clips = Clips(args.pictures, recipe, args.seed).wait()
    torch.manual_seed(args.seed)
    torch.backends.cudnn.benchmark = True
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    patches = Patches(clips, recipe, args.pictures, device)
    trainer = Trainer(Network(*recipe.layers), patches)
    step = trainer.captured_step() if trainer.on_gpu else trainer.step
    for number in range(1, recipe.steps + 1):
        trainer.set_rate(min(number / WARM_UP_STEPS, 1 - number / recipe.steps))
        step()
        if number % max(1, recipe.steps // 20) == 0:
            print(number, *(f"{name} {mean.item():.3f}" for name, mean in trainer.means.items()), sep=", ", flush=True)
    settle(trainer.network, patches)
    trainer.network.export(args.output)


if __name__ == "__main__":
    main()
