"""`upframe.upscale`."""

import signal
import threading
import warnings
from datetime import timedelta
from fractions import Fraction
from pathlib import Path

import pytest
import upframe
from common import FRAMES, by_command, decoded, ffmpeg, write_clip

QUICK = {"model": "lanczos", "scale": 2, "device": "cpu", "codec": "ffv1"}


def test_a_job_makes_the_command_lines_frames_and_reports_on_the_calling_thread():
    write_clip("yuv420p")
    reports = []

    def note(progress):
        reports.append((progress, threading.current_thread()))

    summary = upframe.upscale(Path("in.mkv"), "out.mkv", deinterlace="off", progress=note, **QUICK)
    assert decoded("out.mkv") == by_command("-m lanczos -s 2 --device cpu")
    assert (summary.frames, summary.resumed_frames) == (FRAMES, 0)
    assert {thread for _, thread in reports} == {threading.current_thread()}
    assert {progress.total_frames for progress, _ in reports} == {FRAMES}


def test_keywords_take_pythons_own_types():
    write_clip("yuv420p")
    times = {"fps": Fraction(60000, 1001), "interp_model": Path("fade.safetensors"), "start": timedelta(seconds=0.1)}
    rest = {"size": (40, 30), "encoder_option": {"level": 3}, "colour_fix": False, "dedup": False, "crop": None}
    upframe.upscale("in.mkv", "out.mkv", **QUICK | {"scale": None}, **times, **rest)
    flags = "--fps 60000/1001 --interp-model fade.safetensors --start 0.1 --size 40x30"
    assert decoded("out.mkv") == by_command(f"-m lanczos --device cpu {flags}")


def press_ctrl_c():
    # Python sets no handler if it was started in the background, where the signal is ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize(("stop", "error"), [(press_ctrl_c, KeyboardInterrupt), (lambda: 1 / 0, ZeroDivisionError)])
def test_a_stopped_job_resumes(stop, error):
    ffmpeg("-f lavfi -i testsrc2=s=32x24:r=25:d=12 -c:v ffv1 -g 1 in.mkv")
    options = QUICK | {"chunk_frames": 10, "encoders": 1, "deinterlace": "off"}
    with pytest.raises(error):
        upframe.upscale("in.mkv", "out.mkv", progress=lambda now: now.frames > 30 and stop(), **options)
    assert not Path("out.mkv").exists()
    summary = upframe.upscale("in.mkv", "out.mkv", **options)
    assert summary.frames == 300 and 0 < summary.resumed_frames < 300


@pytest.mark.parametrize(
    ("input", "output", "options", "error", "words"),
    [
        ("missing.mkv", "out.mkv", {}, upframe.InputError, "missing.mkv"),
        ("in.mkv", "in.rgba/out.mkv", {}, upframe.OutputError, "in.rgba"),
        ("in.mkv", "out.mkv", {"model": "in.rgba"}, upframe.ModelError, "in.rgba"),
        ("in.mkv", "out.mkv", {"scael": 2}, upframe.UsageError, "scael"),
        ("in.mkv", "out.mkv", {"strength": 2}, upframe.UsageError, "from 0 to 1"),
        ("in.mkv", "out.mkv", {"device": "software", "vram": 1}, upframe.OutOfMemoryError, "memory|vram"),
        (7, "out.mkv", {}, TypeError, "int"),
    ],
)
def test_failures_have_their_types(input, output, options, error, words):
    write_clip("yuv420p")
    with pytest.raises(error, match=words):
        upframe.upscale(input, output, **QUICK | options)


def test_warnings_are_pythons_and_point_at_the_caller():
    Path("in").mkdir()
    Path("in/damaged.png").write_text("no picture")
    ffmpeg("-f lavfi -i testsrc2=s=32x24 -frames:v 1 in/good.png")
    options = QUICK | {"codec": None}
    with pytest.warns(upframe.UpframeWarning, match="damaged.png") as caught, pytest.raises(upframe.Error):
        upframe.upscale("in", "out", **options)
    assert caught[0].filename == __file__ and Path("out/good.png").exists()
    with warnings.catch_warnings(action="error"), pytest.raises(upframe.UpframeWarning):
        upframe.upscale("in", "again", **options)
