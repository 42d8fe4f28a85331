"""What both benchmarks share: a model with its frames, and upframe's own result."""

import argparse
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors import safe_open


@dataclass
class Case:
    name: str
    source: str
    model: Path
    width: int
    height: int
    folder: Path
    thorough: bool

    def pictures(self) -> list[Path]:
        return [self.folder / f"in{number}.png" for number in (1, 2)]

    def header(self) -> dict[str, Any]:
        with safe_open(self.model, "numpy") as file:
            header: dict[str, Any] = json.loads(file.metadata()["upframe"])
        return header

    def options(self) -> list[str]:
        if self.header()["kind"] == "interpolate":
            return ["--fps", "2x", "--scene-threshold", "off", "--interp-model", str(self.model)]
        return ["-m", str(self.model)]


def read(path: Path) -> NDArray[np.float32]:
    return np.asarray(Image.open(path).convert("RGB"), np.float32) / np.float32(255)


def prepare(text: str, upframe: str, picture: Path, folder: Path) -> Case:
    """Converts a case, and makes two frames that differ by a pan, as pictures and as 4:2:0 video."""
    source, _, size = text.rpartition("@")
    width, height = map(int, size.removesuffix("+").split("x"))
    folder.mkdir()
    name = Path(source).name if Path(source).is_dir() else Path(source).stem
    case = Case(name, source, folder / "model.safetensors", width, height, folder, size.endswith("+"))
    subprocess.run([upframe, "convert", source, "-o", case.model], check=True, capture_output=True)
    large = Image.open(picture).convert("RGB").resize((width + 6, height), Image.Resampling.LANCZOS)
    with open(folder / "in.y4m", "wb") as video:
        video.write(f"YUV4MPEG2 W{width} H{height} F24:1 Ip C420jpeg XCOLORRANGE=FULL\n".encode())
        for left, path in zip((0, 6), case.pictures(), strict=True):
            frame = large.crop((left, 0, left + width, height))
            frame.save(path, compress_level=1)
            luma, *chroma = frame.convert("YCbCr").split()
            video.write(b"FRAME\n" + luma.tobytes() + b"".join(plane.reduce(2).tobytes() for plane in chroma))
    return case


def bench(case: Case, upframe: str, *more: str) -> dict[str, Any]:
    command = [upframe, "bench", str(case.folder / "in.y4m"), "--json", *case.options(), *more]
    report: dict[str, Any] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return report


def our_picture(case: Case, upframe: str, *more: str) -> NDArray[np.float32]:
    source, target, wanted = ("in%d.png", "out%d.png", 1) if "--fps" in case.options() else ("in1.png", "out.png", 0)
    command = [upframe, source, "-o", target, "--progress", "none", *case.options(), *more]
    subprocess.run(command, check=True, cwd=case.folder, capture_output=True)
    return read(sorted(case.folder.glob("out*.png"))[wanted])


def arguments(description: str | None, explanation: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench-peers", description=description)
    parser.add_argument("cases", nargs="+", metavar="MODEL@WxH", help=explanation)
    parser.add_argument("--picture", type=Path, required=True, help="a photograph or film frame to work on")
    parser.add_argument("--upframe", default=str(Path(__file__).resolve().parents[2] / "target/release/upframe"))
    return parser
