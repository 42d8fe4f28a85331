"""The terms of the loss. Most are shares of what Lanczos leaves in the same patch, so all pictures count alike."""

import torch
from filters import detail, to_yuv
from patches import ERROR_FLOOR, PAIRS, Batch, crop
from torch import Tensor
from torch.nn import functional

LUMA_SHARE = 0.8
EDGE_SLACK = 0.02
# In large pixels: a patch's border, and the most that a pair's patches can lie apart.
BORDER, MOST_SHIFT = 6, 12


def cards(count: int, side: int, device: torch.device) -> Tensor:
    """Plain pictures: one colour, or two that meet at a straight edge. Some lie beyond black and white."""
    greys, tints = (torch.rand(2, count, channels, 1, 1, device=device) for channels in (1, 3))
    colours = greys.lerp(tints, torch.rand(count, 1, 1, 1, device=device).sqrt()) * 1.4 - 0.2
    edges = torch.randint(-side // 2, side, (count, 1, 1, 1), device=device)
    plain = torch.where(torch.arange(side, device=device) < edges, *colours).expand(-1, -1, side, -1)
    return torch.cat([plain[::2], plain[1::2].mT])


def excess(plain: Tensor, enlarged: Tensor) -> Tensor:
    """How far each sample of the cards leaves their own colours, in levels."""
    least, most = plain.amin((2, 3), True), plain.amax((2, 3), True)
    # An edge may overshoot a little: in real pictures that is often right.
    slack = EDGE_SLACK * (most - least)
    return 255 * ((least - slack - enlarged).relu() + (enlarged - most - slack).relu())


def overshoot(plain: Tensor, enlarged: Tensor) -> Tensor:
    """The larger a card, the more of it is flat, so the mean is scaled to a side of 16."""
    return excess(plain, enlarged).square().mean() * plain.shape[-1] / 16


def shares(yuv: Tensor, yardsticks: Tensor) -> Tensor:
    """Each patch's mean square. A patch is much border and a frame is not, so borders count for little."""
    inner = torch.ones([side - 2 * BORDER for side in yuv.shape[2:]], device=yuv.device)
    emphasis = functional.pad(inner, [BORDER] * 4, value=0.1)
    squares = (yuv.square() * emphasis).sum((2, 3)) / emphasis.sum() + ERROR_FLOOR
    return LUMA_SHARE * squares[:, 0] / yardsticks[:, 0] + (1 - LUMA_SHARE) * squares[:, 1:].mean(1) / yardsticks[:, 1]


def steepness(luma: Tensor) -> Tensor:
    rising, falling = luma[:, 1:, 1:] - luma[:, :-1, :-1], luma[:, 1:, :-1] - luma[:, :-1, 1:]
    return (rising.square() + falling.square() + 255**-2).sqrt()


def flicker(luma: Tensor, batch: Batch) -> Tensor:
    """How much the two patches of each pair differ where they show the same thing."""
    rows, side = torch.arange(PAIRS, device=luma.device), luma.shape[-1] - 2 * MOST_SHIFT

    def change(planes: Tensor) -> Tensor:
        second = planes[-PAIRS:, MOST_SHIFT:-MOST_SHIFT, MOST_SHIFT:-MOST_SHIFT]
        return second - crop(planes[:PAIRS], rows, MOST_SHIFT + batch.shifts, side)

    is_steady = functional.avg_pool2d(change(batch.truth[:, 1]).abs(), 5, 1, 2) == 0
    return ((change(luma) * is_steady).square().mean((1, 2)) / batch.errors[:PAIRS, 0]).mean()


def terms(large: Tensor, batch: Batch, names: list[str]) -> dict[str, Tensor]:
    """The error, and those of the other terms that are named."""
    made, truth, taught = to_yuv(large), to_yuv(batch.truth), to_yuv(batch.taught)
    # Between the two, since the teacher can be far from a soft truth that Lanczos is very near to.
    yardsticks = (batch.errors * batch.distances).sqrt()
    errors = shares(made - truth, batch.errors)
    edges = (steepness(made[:, 0]) - steepness(taught[:, 0]))[:, BORDER:-BORDER, BORDER:-BORDER]
    every = {
        "error": errors.mean(),
        "clean": (errors * (batch.trust == 0)).mean(),
        "tone": (255 * (large.mean((2, 3)) - batch.small.mean((2, 3)))).square().mean(),
        "detail": (batch.trust * shares(detail(made - taught), yardsticks)).mean(),
        "edges": (batch.trust * edges.square().mean((1, 2)) / yardsticks[:, 0]).mean(),
        "flicker": flicker(made[:, 0], batch),
    }
    return {name: term for name, term in every.items() if name == "error" or name in names}
