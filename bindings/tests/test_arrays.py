"""`Upscaler` and `Interpolator`."""

import itertools
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import upframe
from common import FIRST_SCENE, FRAMES, HEIGHT, WIDTH, by_command, decoded, levels, pictures, python, write_clip
from numpy.testing import assert_array_equal
from upframe import Interpolator, Upscaler

RGB = levels(pictures()[..., :3])


def source(stored="bgr0", packed="rgb24", dtype=np.uint8):
    write_clip(stored, "-color_range pc")
    return np.frombuffer(decoded("in.mkv", packed), dtype).reshape(FRAMES, HEIGHT, WIDTH, -1)


def joined(frames):
    return b"".join(frame.tobytes() for frame in frames)


@pytest.mark.parametrize(
    ("model", "device", "stored", "packed", "dtype"),
    [
        (None, "cpu", "bgr0", "rgb24", np.uint8),
        ("lanczos", "software", "bgr0", "rgb24", np.uint8),
        ("lanczos", "cpu", "bgra", "rgba", np.uint8),
        ("lanczos", "cpu", "gbrp16le", "rgb48le", np.uint16),
        ("lanczos", "cpu", "gray", "gray", np.uint8),
    ],
)
def test_frames_are_the_command_lines(model, device, stored, packed, dtype):
    frames = source(stored, packed, dtype)
    made = list(Upscaler(model, scale=2, device=device).map(frames))
    assert {(frame.shape, frame.dtype) for frame in made} == {((48, 64, frames.shape[3]), np.dtype(dtype))}
    flags = f"-m {model}" if model else ""
    assert joined(made) == by_command(f"{flags} -s 2 --device {device} --pix-fmt {stored}", packed)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("-m lanczos --size 50x30", {"model": "lanczos", "size": (50, 30)}),
        ("-m sum.safetensors", {"model": Path("sum.safetensors")}),
        ("-m sum.safetensors --scene-threshold off", {"model": "sum.safetensors", "scene_threshold": "off"}),
        (
            "-m sum.safetensors -m lanczos -s 1.5 --strength 0.5 --colour-fix",
            {"model": ["sum.safetensors", "lanczos"], "scale": 1.5, "strength": np.float32(0.5), "color_fix": True},
        ),
    ],
)
def test_options_and_neighbours_are_the_command_lines(flags, options):
    frames, upscaler = source(), Upscaler(device="cpu", **options)
    expected = by_command(f"--device cpu --pix-fmt bgr0 {flags}", "rgb24")
    assert joined(upscaler.map(frames)) == expected
    assert joined(upscaler.map(iter(frames), threads=1)) == expected


def test_interpolated_frames_are_the_command_lines():
    frames, interpolator = source(), Interpolator("fade.safetensors", factor=4, device="cpu")
    made = list(interpolator.map(iter(frames)))
    assert joined(made) == by_command("--device cpu --pix-fmt bgr0 --fps 4x --interp-model fade.safetensors", "rgb24")
    assert_array_equal(interpolator(frames[0], frames[1], 0.25), made[1])
    assert np.abs(made[1] - (0.75 * frames[0] + 0.25 * frames[1])).max() <= 0.51
    assert_array_equal(interpolator(frames[FIRST_SCENE - 1], frames[FIRST_SCENE]), frames[FIRST_SCENE - 1])


def test_threads_in_any_order_get_the_frames_of_playing_in_order():
    upscaler = Upscaler("lanczos", scale=2, device="software")
    expected, order = list(upscaler.map(RGB)), random.Random(1).choices(range(FRAMES), k=64)
    with ThreadPoolExecutor(16) as pool:
        made = list(pool.map(lambda number: upscaler(RGB[number]), order))
    assert_array_equal(made, [expected[number] for number in order])


def test_grain_changes_from_frame_to_frame_and_not_from_run_to_run():
    upscaler = Upscaler("lanczos", scale=2, grain=4, device="cpu")
    first, second = upscaler.map([RGB[0]] * 2)
    assert (first != second).any()
    assert_array_equal(upscaler(RGB[0]), first)


def unaligned(picture):
    return np.frombuffer(b"\0" + picture.tobytes(), picture.dtype, offset=1).reshape(picture.shape)


VIEWS = {
    "upside down": lambda picture: picture[::-1],
    "mirrored": lambda picture: picture[:, ::-1],
    "BGR": lambda picture: picture[..., ::-1],
    "cropped": lambda picture: picture[2:-3, 1:-4],
    "one field": lambda picture: picture[1::2],
    "transposed": lambda picture: picture.swapaxes(0, 1),
    "planar": lambda picture: picture.transpose(2, 0, 1).copy().transpose(1, 2, 0),
    "one channel": lambda picture: picture[..., 1],
    "grey and alpha": lambda picture: picture[..., :2],
    "one row": lambda picture: picture[3][None],
    "one column": lambda picture: picture[..., 0].copy()[:, 3:4],
    "broadcast rows": lambda picture: np.broadcast_to(picture[0], picture.shape),
    "broadcast channels": lambda picture: np.broadcast_to(picture[..., :1], picture.shape),
    "unaligned": unaligned,
    "big-endian": lambda picture: picture.astype(picture.dtype.newbyteorder(">")),
}


@pytest.mark.parametrize("view", VIEWS)
def test_strides_make_no_difference(view):
    upscaler, samples = Upscaler("lanczos", scale=2, device="cpu"), pictures()[0, ..., :3].copy()
    for picture in (levels(samples), levels(samples, np.uint16), samples.astype("f2"), samples.astype("f4")):
        strided = VIEWS[view](picture)
        made = upscaler(strided)
        assert made.shape == (2 * strided.shape[0], 2 * strided.shape[1], *strided.shape[2:])
        assert_array_equal(made, upscaler(np.array(strided, picture.dtype, order="C")), strict=True)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1 / 65535), (np.float16, 2**-10)])
def test_floats_run_from_0_to_1(dtype, error):
    upscaler, words = Upscaler("lanczos", scale=2, device="cpu"), levels(pictures()[0, ..., :3], np.uint16)
    made = upscaler((words / 65535).astype(dtype))
    assert made.dtype == dtype
    assert np.abs(made - upscaler(words) / 65535).max() <= error


def test_memory_is_used_again_only_when_no_view_of_it_is_left():
    upscaler = Upscaler("lanczos", scale=2, device="cpu")
    result = upscaler(RGB[0])
    address, view, expected = result.ctypes.data, result[4:, ::2], result[4:, ::2].copy()
    del result
    other = upscaler(RGB[5])
    assert_array_equal(view, expected)
    del view
    assert other.flags.writeable and other.ctypes.data != address
    assert upscaler(RGB[1]).ctypes.data == address


def test_a_stream_may_change_its_format_or_be_empty():
    upscaler, small = Upscaler("sum.safetensors", device="cpu"), RGB[:3, :10, :12, 0]
    made = list(upscaler.map([*RGB[:2], *small, RGB[0]]))
    assert joined(made) == joined([*upscaler.map(RGB[:2]), *upscaler.map(small), upscaler(RGB[0])])
    assert len(made) == 6 and list(upscaler.map([])) == []


def test_an_endless_stream_is_read_as_needed_and_its_threads_end():
    before, count = threading.active_count(), itertools.count()
    results = Upscaler("lanczos", scale=2, device="cpu").map((RGB[n % FRAMES] for n in count), threads=2)
    assert len(list(itertools.islice(results, 20))) == 20
    results.close()
    assert next(count) <= 24 and threading.active_count() == before


def test_other_threads_run_during_a_frame():
    # With this interval, the GIL changes hands only where it is released.
    python("""
import sys, threading, time, numpy, upframe
upscaler, picture = upframe.Upscaler("lanczos", scale=2, device="cpu"), numpy.zeros((64, 64, 3), "u1")
worker = threading.Thread(target=lambda: [upscaler(picture) for _ in iter(lambda: is_seen, True)])
is_seen = False
sys.setswitchinterval(1000)
worker.start()
while not is_seen:
    is_seen = sys._current_frames()[worker.ident].f_code.co_name == "render"
    time.sleep(0.001)
""")


@pytest.mark.parametrize(
    ("picture", "error", "words"),
    [
        (np.zeros((8, 8, 3)), TypeError, "float32, not float64"),
        (np.zeros((8, 8), np.int16), TypeError, "not int16"),
        ("in.png", TypeError, "not str"),
        (None, TypeError, "not NoneType"),
        (np.zeros(8, np.uint8), ValueError, r"height x width.*\(8,\)"),
        (np.zeros((3, 8, 8), np.uint8), ValueError, "1 to 4 channels"),
        (np.zeros((1, 8, 8, 3), np.uint8), ValueError, "height x width"),
        (np.zeros((0, 8, 3), np.uint8), ValueError, "height x width"),
        (np.broadcast_to(np.uint8(0), (10**6, 10**6)), upframe.UsageError, "a side must be"),
        (np.broadcast_to(np.uint8(0), (1, 2**33)), upframe.UsageError, "height x width"),
    ],
)
def test_a_wrong_picture_is_refused_and_does_no_harm(picture, error, words):
    upscaler = Upscaler("lanczos", scale=2, device="cpu")
    with pytest.raises(error, match=words):
        upscaler(picture)
    with pytest.raises(error, match=words):
        list(upscaler.map([RGB[0], picture]))
    assert upscaler(RGB[0]).shape == (48, 64, 3)


def fade(**options):
    return Interpolator("fade.safetensors", device="cpu", **options)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: Upscaler("animevideo3"), upframe.Error, "animevideov3"),
        (lambda: Upscaler("animevideov3", offline=True), upframe.ModelError, "animevideov3"),
        (lambda: Upscaler("fade.safetensors"), upframe.Error, "fade.safetensors"),
        (lambda: Interpolator("sum.safetensors"), upframe.Error, "sum.safetensors"),
        (lambda: Upscaler(codec="ffv1"), upframe.UsageError, "no option codec"),
        (lambda: Upscaler(scale=float("nan")), upframe.UsageError, "scale"),
        (lambda: Upscaler(scale=object()), TypeError, "type object"),
        (lambda: Upscaler(device=99), upframe.Error, "99"),
        (lambda: fade(factor=1), upframe.UsageError, "factor"),
        (lambda: fade().map(RGB, threads=0), upframe.UsageError, "threads"),
        (lambda: fade()(RGB[0], RGB[1, 1:]), upframe.UsageError, "the frames differ"),
        (lambda: fade()(RGB[0], RGB[1], 1.5), upframe.UsageError, "from 0 to 1"),
    ],
)
def test_wrong_models_and_options_are_named(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_a_forked_process_is_refused_instead_of_hanging():
    outcome = python("""
import os, numpy, upframe
upscaler, picture = upframe.Upscaler("lanczos", scale=2, device="cpu"), numpy.zeros((8, 8), "u1")
upscaler(picture)
if os.fork() == 0:
    upscaler(picture)
assert os.waitstatus_to_exitcode(os.wait()[1]) == 1
""")
    assert b"upframe.UsageError: upframe was in use before this process was forked" in outcome.stderr


def test_the_interpreter_may_end_in_the_middle_of_a_stream():
    outcome = python("""
import itertools, numpy, upframe
results = upframe.Upscaler("lanczos", scale=2, device="software").map(itertools.repeat(numpy.zeros((8, 8), "u1")))
next(results)
""")
    assert b"Traceback" not in outcome.stderr
