"""What differs between the built-in models."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    layers: tuple[int, ...]
    # The shares of the kinds of canvas, and of the forms that their halves are kept in.
    canvases: dict[str, float]
    forms: dict[str, float]
    # The shares of the encoders, and the least and most that each is asked to lose, as x264's CRF.
    codecs: dict[str, float]
    crf: tuple[float, float]
    # The chance of each further damage to a compressed clip.
    damage: dict[str, float]
    # How much each teacher counts, on the least and on the most compressed clips.
    trust: dict[str, tuple[float, float]]
    # What each term of the loss costs beside the error itself, which costs 1.
    costs: dict[str, float]
    clips: int
    steps: int
    patch: int
    batch: int


RECIPES = {
    "lite": Recipe(
        layers=(6,),
        canvases={"photo": 0.56, "drawing": 0.14, "line art": 0.12, "text": 0.06, "dead leaves": 0.12},
        forms={"rgb": 0.25, "4:2:0": 0.25, "compressed": 0.5},
        codecs={"libx264": 0.85, "mpeg4": 0.15},
        crf=(18, 35),
        damage={},
        trust={},
        costs={"overshoot": 0.05},
        clips=9000,
        steps=180_000,
        patch=64,
        batch=48,
    ),
    "crisp": Recipe(
        layers=(2, 10, 3),
        canvases={"photo": 0.5, "drawing": 0.07, "cartoon": 0.27, "line art": 0.06, "text": 0.06, "dead leaves": 0.04},
        forms={"rgb": 0.09, "4:2:0": 0.18, "noisy": 0.04, "compressed": 0.69},
        codecs={"libx264": 0.52, "mpeg2video": 0.26, "mpeg4": 0.11, "libvpx-vp9": 0.11},
        crf=(18, 36),
        damage={"enlarged": 0.18, "halos": 0.1, "fields": 0.07, "noise": 0.15, "twice": 0.15},
        trust={"animevideov3": (3.0, 1.5), "generalv3": (0.8, 1.3)},
        costs={"overshoot": 0.05, "tone": 0.1, "clean": 1.0, "detail": 1.0, "edges": 0.2, "flicker": 0.5},
        clips=9000,
        steps=110_000,
        patch=96,
        batch=40,
    ),
}
