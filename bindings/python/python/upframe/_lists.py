"""The devices and the models that can be named."""

from dataclasses import dataclass
from typing import Literal

from . import _native


@dataclass(frozen=True)
class Device:
    """A row of `upframe devices`. Its `number` goes in the option `device`, and `memory` is in bytes."""

    number: int
    name: str
    driver: str
    backend: str
    software: bool
    f16: bool
    memory: int | None


@dataclass(frozen=True)
class Model:
    """A row of `upframe models list`. One that is not `on_disk` is downloaded on first use."""

    name: str
    kind: Literal["upscale", "interpolate", "shader"] | None
    scales: list[int]
    good_for: str
    licence: str | None
    on_disk: bool


def devices() -> list[Device]:
    """The GPUs and software drivers. `device="cpu"` needs none of them."""
    return [Device(number, *fields) for number, fields in enumerate(_native.devices())]


def models() -> list[Model]:
    """The models that have names."""
    return [Model(*fields) for fields in _native.models()]
