"""The plugin, through vspipe."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from common import FIRST_SCENE, FRAMES, HEIGHT, PLUGIN, ROOT, WIDTH, by_command, decoded, examples, run, write_clip

PRELUDE = f"""
import functools, random, sys
sys.dont_write_bytecode = True
sys.path.insert(0, {str(ROOT / "tools/lib")!r})
import vapoursynth as vs
from raw_clip import raw_clip

core = vs.core
core.num_threads = 8
core.std.LoadPlugin({str(PLUGIN)!r})
Upscale = functools.partial(core.upframe.Upscale, device="cpu")
Resize = functools.partial(Upscale, model="lanczos", scale=2)
Interpolate = functools.partial(core.upframe.Interpolate, model="fade.safetensors", device="cpu")
blank = functools.partial(core.std.BlankClip, format=vs.YUV420P8, width={WIDTH}, height={HEIGHT}, length=4)

def source(format=vs.YUV420P8, properties=lambda number: {{}}, **constants):
    return raw_clip("in.raw", format, {WIDTH}, {HEIGHT}, lambda number: constants | properties(number))
"""


@pytest.fixture
def script(vspipe):
    def output(text, *options, status=0):
        Path("script.vpy").write_text(PRELUDE + text)
        return run(vspipe, "script.vpy", "-", *options, status=status)

    return output


@pytest.fixture
def frames(script):
    return lambda clip: script(f"({clip}).set_output()").stdout


@pytest.fixture
def properties(script):
    def of(clip):
        script(f"({clip}).set_output()", "--json", "properties.json")
        return json.loads(Path("properties.json").read_text())

    return of


def write_source(pixel_format="yuv420p", tags="", rate=24):
    write_clip(pixel_format, tags, rate)
    Path("in.raw").write_bytes(decoded("in.mkv"))


BT2020 = "-colorspace bt2020nc -color_primaries bt2020 -color_trc smpte2084 -chroma_sample_location topleft"
HDR = "source(vs.YUV420P10, _Matrix=9, _Primaries=9, _Transfer=16, _ChromaLocation=2)"
LANCZOS = "-m lanczos -s 2"


@pytest.mark.parametrize(
    ("pixel_format", "tags", "clip", "flags"),
    [
        ("yuv420p", "", "Upscale(source())", ""),
        ("yuv420p", "", "Resize(source(), device='software')", f"{LANCZOS} --device software"),
        (
            "yuv444p16le",
            "-colorspace bt709 -color_range pc",
            "Resize(source(vs.YUV444P16, _Matrix=1, _ColorRange=0), model=['sum.safetensors', 'lanczos'])",
            f"-m sum.safetensors {LANCZOS}",
        ),
        ("yuv420p", "-chroma_sample_location center", "Resize(source(_ChromaLocation=1))", LANCZOS),
        ("yuv420p10le", BT2020, f"Resize({HDR}, tonemap=True)", f"{LANCZOS} --tonemap --pix-fmt yuv420p10le"),
        ("yuv422p", "", "Resize(source(vs.YUV422P8), format=vs.YUV444P12)", f"{LANCZOS} --pix-fmt yuv444p12le"),
        ("gray", "-color_range pc", "Resize(source(vs.GRAY8))", LANCZOS),
        # Both FFmpeg and vspipe write G, B, R.
        ("gbrp10le", "", "Resize(source(vs.RGB30).std.ShufflePlanes([2, 0, 1], vs.RGB))", LANCZOS),
        ("yuv420p", "", "Resize(source(), model=['sum.safetensors', 'lanczos'])", f"-m sum.safetensors {LANCZOS}"),
        ("yuv420p", "", "Interpolate(source())", "--interp-model fade.safetensors --fps 2x"),
        (
            "yuv420p",
            "",
            "Interpolate(source(), fps='3x', scene_threshold='off')",
            "--interp-model fade.safetensors --fps 3x --scene-threshold off",
        ),
    ],
)
def test_frames_are_the_command_lines(frames, pixel_format, tags, clip, flags):
    write_source(pixel_format, tags)
    assert frames(clip) == by_command(flags if "--device" in flags else f"{flags} --device cpu")


def test_a_constant_rate_gives_the_command_lines_frames(frames):
    # Matroska holds this rate's times exactly.
    write_source(rate=25)
    expected = by_command("--interp-model fade.safetensors --fps 60 --device cpu")
    assert frames("Interpolate(source().std.AssumeFPS(fpsnum=25), fps=60)") == expected


def test_alpha_is_the_command_lines(frames):
    write_source("yuva444p")
    planes = np.fromfile("in.raw", np.uint8).reshape(FRAMES, 4, -1)
    planes[:, :3].tofile("in.raw")
    planes[:, 3].tofile("alpha.raw")
    clip = f"Resize(source(vs.YUV444P8).std.ClipToProp(raw_clip('alpha.raw', vs.GRAY8, {WIDTH}, {HEIGHT})))"
    expected = np.frombuffer(by_command(f"{LANCZOS} --device cpu"), np.uint8).reshape(FRAMES, 4, -1)
    assert frames(f"{clip}.std.RemoveFrameProps('_Alpha')") == expected[:, :3].tobytes()
    assert frames(f"{clip}.std.PropToClip()") == expected[:, 3].tobytes()


@pytest.mark.parametrize(("format", "error"), [("RGBS", 1), ("YUV444PS", 1), ("YUV420PH", 64), ("GRAYH", 64)])
def test_floats_agree_with_16_bits(script, format, error):
    write_source()
    made = script(f"""
floats = source(_Matrix=6).resize.Bicubic(format=vs.{format})
integers = floats.format.replace(sample_type=vs.INTEGER, bits_per_sample=16).id
words = floats.resize.Point(format=integers)
results = Resize(words), Resize(words.resize.Point(format=vs.{format})).resize.Point(format=integers)
(results[0] + results[1]).set_output()
""").stdout
    integers, floats = np.frombuffer(made, np.uint16).reshape(2, -1).astype(int)
    assert integers.std() > 1000 and np.abs(integers - floats).max() <= error


def test_random_access_equals_playing_in_order(script):
    write_source()
    build = "make = lambda: Upscale(Interpolate(source(), fps=60), 'sum.safetensors')"
    in_order = script(f"{build}\nmake().set_output()", "--requests", 1).stdout
    shuffled = script(f"""{build}
clip = make()
order = random.Random(1).sample(range(len(clip)), len(clip))
requests = {{number: clip.get_frame_async(number) for number in order}}
made = {{number: request.result() for number, request in requests.items()}}
clip.std.BlankClip().std.ModifyFrame(clip.std.BlankClip(), lambda n, f: made[n]).set_output()
""").stdout
    assert len(in_order) > 2 * FRAMES * WIDTH * HEIGHT and shuffled == in_order


@pytest.mark.parametrize(
    ("change", "first", "second"),
    [("{'_SceneChangeNext': int(n == 1)}", "", ""), ("{'_SceneChangePrev': int(n == 2)}", "", "")]
    + [("{'_Matrix': 1 if n < 2 else 6, '_SARNum': 1 + (n > 1), '_SARDen': 1}", "_Matrix=1", "_Matrix=6")],
)
def test_a_marked_cut_or_another_colour_begins_a_scene(frames, change, first, second):
    write_source()
    for function in ("Interpolate({})", "Upscale({}, 'sum.safetensors', size='x48')"):
        whole = function.format(f"source(properties=lambda n: {change})")
        parts = [function.format(part) for part in (f"source({first})[:2]", f"source({second})[2:]")]
        assert frames(whole) == frames(" + ".join(parts)) != frames(function.format("source()"))


def test_colour_and_shape_are_described_and_other_properties_kept(properties):
    write_source()
    given = "_Matrix=6, _Primaries=6, _Transfer=6, _ColorRange=1, _SARNum=4, _SARDen=3, _SceneChangeNext=1, Mine=5"
    common = {"_Primaries": 6, "_Transfer": 6, "_ColorRange": 1, "_SceneChangeNext": 1, "Mine": 5, "_DurationDen": 24}
    for arguments, changed in [
        ("scale=2", {"_Matrix": 6, "_SARNum": 4, "_SARDen": 3, "_ChromaLocation": 0}),
        ("size='x720'", {"_Matrix": 1, "_SARNum": 1, "_SARDen": 1}),
        ("scale=2, format=vs.RGB24", {"_Matrix": 0, "_ColorRange": 0, "_ChromaLocation": None}),
    ]:
        [made], expected = properties(f"Upscale(source({given})[0], 'lanczos', {arguments})"), common | changed
        assert {key: made.get(key) for key in expected} == expected


def test_tone_mapped_frames_are_no_longer_marked_as_hdr(properties):
    write_source("yuv420p10le")
    [made] = properties(f"Resize({HDR}[0].std.SetFrameProps(MasteringDisplayMaxLuminance=1000.0), tonemap=True)")
    assert (made["_Transfer"], made["_Primaries"], made["_Matrix"]) == (1, 1, 1)
    assert "MasteringDisplayMaxLuminance" not in made


def marked(frames, key):
    return [number for number, frame in enumerate(frames) if frame.get(key)]


def durations(frames):
    return [(frame["_DurationNum"], frame["_DurationDen"]) for frame in frames]


def test_interpolation_keeps_durations_and_cuts_right(properties):
    write_source()
    marks = f"'_SceneChangeNext': int(n == {FIRST_SCENE - 1}), '_SceneChangePrev': int(n == {FIRST_SCENE})"
    clip = f"source(properties=lambda n: {{{marks}, '_AbsoluteTime': 1 + n / 24, '_DurationNum': n + 1}})"

    tripled = properties(f"Interpolate({clip}, '3x')")
    assert durations(tripled) == [Fraction(number // 3 + 1, 72).as_integer_ratio() for number in range(3 * FRAMES)]
    assert (marked(tripled, "_SceneChangeNext"), marked(tripled, "_SceneChangePrev")) == ([11], [12])
    assert marked(tripled, "_AbsoluteTime") == list(range(0, 3 * FRAMES, 3))

    # Neither of the frames beside the cut is shown.
    fewer = properties(f"Interpolate({clip}, '48/5')")
    assert durations(fewer) == [(5, 48)] * 3
    assert (marked(fewer, "_SceneChangeNext"), marked(fewer, "_SceneChangePrev")) == ([1], [2])


def test_the_clip_tells_its_rate_and_length(script):
    script("""
film, varying = blank(fpsnum=24000, fpsden=1001), blank(fpsnum=24) + blank(fpsnum=30)
facts = lambda clip: (clip.fps_num, clip.fps_den, len(clip))
assert facts(Interpolate(film)) == (48000, 1001, 8)
assert facts(Interpolate(film, 59.94)) == (60000, 1001, 10)
assert facts(Interpolate(film, "7x")) == (24000, 143, 28)
assert facts(Resize(film)) == facts(film)
assert facts(Interpolate(varying)) == (*facts(varying)[:2], 16)
film.set_output()
""")


def test_interlaced_frames_get_one_warning(script):
    outcome = script("Resize(blank().std.SetFieldBased(2)).set_output()")
    assert outcome.stderr.count(b"deinterlace it first") == 1


@pytest.mark.parametrize(
    ("clip", "words"),
    [
        ("Upscale(blank(), 'animevideo3')", "animevideov3"),
        ("Upscale(blank(), 'fade.safetensors')", "fade.safetensors"),
        ("Upscale(blank(), b'\\xff')", "model is not UTF-8"),
        ("Upscale(blank(), 'a\\0b')", "upframe.Upscale: "),
        ("Upscale(blank(), scale=float('nan'))", "scale"),
        ("Upscale(blank(), scale=1e6)", "each side must be"),
        ("Upscale(blank(), device=99)", "99"),
        ("Upscale(blank(), size='65x49')", "multiples of 2x2"),
        ("Upscale(blank(), format=12345)", "format must be"),
        ("Upscale(blank(), format=0)", "format must be"),
        ("Upscale(blank(format=vs.GRAY32))", "not 32-bit integers"),
        ("Upscale(blank(format=core.query_video_format(vs.YUV, vs.INTEGER, 8, 3, 3).id))", "a quarter of the chroma"),
        ("Upscale(core.std.Splice([blank(), blank(width=16)], mismatch=True))", "constant format and size"),
        ("Interpolate(blank(fpsnum=24) + blank(fpsnum=30), 60)", "no constant rate"),
        ("Interpolate(blank(), 'fast')", "expected a rate"),
        ("Interpolate(blank(length=2**31 - 1))", "too many frames"),
        ("Upscale(blank().std.FrameEval(lambda n: 1 / 0))", "division by zero"),
        # These fail at a later frame.
        ("Resize(blank().std.FrameEval(lambda n: blank() if n < 2 else 1 / 0))", "division by zero"),
        ("Resize(blank() + blank().std.ClipToProp(blank(format=vs.GRAY16)))", "_Alpha must be grey"),
    ],
)
def test_mistakes_are_errors_and_no_crashes(script, clip, words):
    assert words in script(f"{clip}.set_output()", status=1).stderr.decode()


def test_it_needs_no_ffmpeg():
    libraries = run("ldd", PLUGIN).stdout
    assert b"libc.so" in libraries and b"libav" not in libraries


def test_the_manuals_example_runs(vspipe):
    [example] = examples("vapoursynth.md")
    example = example.replace("/path/to/libupframe_vapoursynth.so", str(PLUGIN))
    source = "core.std.BlankClip(format=vs.YUV420P8, width=32, height=24, length=4)"
    Path("script.vpy").write_text(example.replace('core.bs.VideoSource("in.mkv")', source))
    header, _, rest = run(vspipe, "-c", "y4m", "script.vpy", "-").stdout.partition(b"\n")
    assert b" W64 H48 F60:1 " in header and rest.count(b"FRAME\n") == 10
