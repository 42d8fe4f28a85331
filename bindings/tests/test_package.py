"""The installed wheel: its libraries, notices, types and lists, and the manual's examples."""

import importlib.metadata
import re
import sys
from pathlib import Path

import upframe
from common import command, examples, python, run, write_clip
from upframe._options import JobOptions


def test_it_loads_only_its_own_libraries_and_those_of_every_system():
    program = "import numpy; print(open('/proc/self/maps').read()); import upframe._native; print('==')"
    before, after = python(f"{program}; print(open('/proc/self/maps').read())").stdout.decode().split("==")
    added = set(re.findall(r"/\S+\.so\S*", after)) - set(re.findall(r"/\S+\.so\S*", before))
    outside = {
        Path(path).name.split(".")[0]
        for path in added
        if not path.startswith((sys.prefix, sys.base_prefix + "/lib/python"))
    }
    assert any("upframe.libs/upframe-libavcodec" in path for path in added)
    assert outside <= {"libc", "libm", "libdl", "libpthread", "librt", "libgcc_s", "libstdc++", "libz"}


def test_the_wheel_is_abi3_and_tells_its_licences():
    wheel = importlib.metadata.distribution("upframe")
    assert "Tag: cp311-abi3-manylinux_" in wheel.read_text("WHEEL")
    assert wheel.metadata.get_all("License-Expression") == ["GPL-3.0-or-later"]
    notices = {name: wheel.read_text(f"licenses/{name}") for name in wheel.metadata.get_all("License-File")}
    assert all(notices.values()) and {"LICENSE-MIT", "GPL-3", "ffmpeg.txt", "x264.txt"} <= notices.keys()
    assert "\npyo3 " in notices["crates.txt"]
    assert command("--version").stdout.decode().split()[1] == upframe.__version__ == wheel.version


def test_the_stubs_match_the_module():
    run(sys.executable, "-m", "mypy.stubtest", "upframe._native")


def test_the_typed_keywords_are_the_command_lines_options():
    flags = set(re.findall(r"^  (?:-\w, |    )--([\w-]+)", command("--help").stdout.decode(), re.M))
    typed = {name.replace("_", "-").replace("color", "colour") for name in JobOptions.__optional_keys__}
    assert typed == flags - {"output", "progress", "quiet", "verbose", "help", "version"}


def test_the_lists_are_the_command_lines():
    devices, models = upframe.devices(), {model.name: model for model in upframe.models()}
    assert any(device.software for device in devices)
    rows = command("devices").stdout.decode()
    assert all(re.search(rf"^\s*{device.number}\s+{re.escape(device.name)}", rows, re.M) for device in devices)
    assert models.keys() <= set(command("models list").stdout.decode().split())
    anime = models["animevideov3"]
    assert (anime.kind, anime.scales, anime.on_disk) == ("upscale", [2, 3, 4], False)
    assert models["rife-v4.6"].kind == "interpolate"


def test_the_manuals_examples_run_and_pass_a_type_checker():
    write_clip("yuv420p")
    blocks = examples("python.md")
    assert len(blocks) == 3
    Path("manual.py").write_text("\n".join(blocks))
    run(sys.executable, "manual.py")
    assert Path("out.mkv").exists()
    Path("mistake.py").write_text("import upframe\nupframe.Upscaler(scale='2')\n")
    findings = run(sys.executable, "-m", "mypy", "--strict", "manual.py", "mistake.py", status=1).stdout.decode()
    assert re.findall(r"^(\S+): error", findings, re.M) == ["mistake.py:2"], findings
