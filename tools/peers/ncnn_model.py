"""A case's model as files that plain ncnn can run."""

import re
from pathlib import Path

from cases import Case
from safetensors.numpy import load_file


def ncnn_files(case: Case) -> tuple[Path, Path]:
    source = Path(case.source)
    source = source / "flownet.param" if source.is_dir() else source
    param = case.folder / "model.param"
    if source.suffix != ".param":
        return param, write_stack(case, param)
    # ncnn has no warp of its own. A no-op stands in for RIFE's, which flatters ncnn.
    param.write_text(re.sub(r"(?m)^rife\.Warp\s+(\S+)\s+2 1 (\S+) \S+", r"Noop \1 1 1 \2", source.read_text()))
    return param, source.with_suffix(".bin")


def write_stack(case: Case, param: Path) -> Path:
    """The convolutions, activations and shuffle of a network without branches. Its skip connection is left out."""
    weights = {int("".join(filter(str.isdigit, name))): tensor for name, tensor in load_file(case.model).items()}
    nodes, layers, data = case.header()["graph"]["nodes"], [], b""
    for node in (node for node in nodes if isinstance(node["op"], dict)):
        kind, op = next(iter(node["op"].items()))
        if kind == "conv":
            weight, bias = weights[op["weight"]], weights[op["bias"]]
            layers.append(
                ("Convolution", f"0={len(weight)} 1={weight.shape[3]} 4={op['pad']['left']} 5=1 6={weight.size}")
            )
            data += bytes(4) + weight.astype("<f4").tobytes() + bias.astype("<f4").tobytes()
        elif (kind, op) == ("binary", "prelu"):
            slopes = weights[nodes[node["inputs"][1]]["op"]["constant"]]
            layers.append(("PReLU", f"0={slopes.size}"))
            data += slopes.astype("<f4").tobytes()
        elif kind == "pixel_shuffle":
            layers.append(("PixelShuffle", f"0={op}"))
    lines = [f"{kind} layer{n} 1 1 blob{n} blob{n + 1} {settings}" for n, (kind, settings) in enumerate(layers)]
    param.write_text("\n".join(["7767517", f"{len(lines) + 1} {len(lines) + 1}", "Input input 0 1 blob0", *lines, ""]))
    param.with_suffix(".bin").write_bytes(data)
    return param.with_suffix(".bin")
