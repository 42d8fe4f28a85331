"""The exceptions, one for each kind of the engine's errors. The native module finds them by name."""


class Error(Exception):
    """Any failure of upframe."""


class UsageError(Error, ValueError):
    """The options or arrays are wrong, or contradict each other."""


class InputError(Error):
    """The input cannot be read, or is damaged or unsuitable."""


class ModelError(Error):
    """The model cannot be found, read or run."""


class OutputError(Error):
    """The output cannot be encoded or written."""


class GpuError(Error):
    """No device can do the work, or the device reported an error."""


class OutOfMemoryError(GpuError):
    """The device's memory is too small, even for the smallest tiles."""


class DeviceLostError(GpuError):
    """The device stopped working."""


class InternalError(Error):
    """A fault in upframe itself."""


class UpframeWarning(UserWarning):
    """What the command line would print as a warning."""
