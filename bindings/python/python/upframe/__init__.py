"""Upscales and interpolates video with neural networks on any vendor's GPU.

`upscale` goes from a file to a file. `Upscaler` and `Interpolator` work on numpy arrays.
"""

from . import _native
from ._errors import (
    DeviceLostError,
    Error,
    GpuError,
    InputError,
    InternalError,
    ModelError,
    OutOfMemoryError,
    OutputError,
    UpframeWarning,
    UsageError,
)
from ._frames import Interpolator, Upscaler
from ._jobs import Progress, Summary, upscale
from ._lists import Device, Model, devices, models

__version__: str = _native.VERSION

__all__ = [
    "Device",
    "DeviceLostError",
    "Error",
    "GpuError",
    "InputError",
    "InternalError",
    "Interpolator",
    "Model",
    "ModelError",
    "OutOfMemoryError",
    "OutputError",
    "Progress",
    "Summary",
    "UpframeWarning",
    "Upscaler",
    "UsageError",
    "devices",
    "models",
    "upscale",
]

# Tracebacks and help then show the names that users write.
for _name in __all__:
    globals()[_name].__module__ = __name__
