"""Waiting for the engine in such a way that Ctrl-C and warnings reach the caller."""

import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from ._errors import UpframeWarning
from ._native import Monitor

T = TypeVar("T")

POLL_SECONDS = 0.1


def pass_on_warnings(monitor: Monitor) -> None:
    """Issues the warnings so far, as from the line that called into this package."""
    for message in monitor.take_warnings():
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(message, UpframeWarning, stacklevel=level)


def interruptible(work: Callable[[], T], monitor: Monitor, poll: Callable[[], None] = lambda: None) -> T:
    """Runs `work` on another thread. Any exception on this one stops it, and is raised once it has stopped."""
    with ThreadPoolExecutor(1, "upframe") as thread:
        try:
            outcome, is_done = thread.submit(work), False
            while not is_done:
                is_done = bool(wait([outcome], POLL_SECONDS).done)
                pass_on_warnings(monitor)
                poll()
        except BaseException:
            monitor.cancel()
            raise
    return outcome.result()
