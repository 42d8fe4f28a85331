"""An ncnn model that uses every supported layer but RIFE's warp, with ncnn's own output."""

import ncnn
import numpy as np
from common import FOLDER, Outputs, frame

# Type, inputs, outputs and settings of each layer.
LAYERS = """
Input | | in |
Split | in | in1 in2 in3 |
MemoryData | | mean | 0=1 1=1 2=3
BinaryOp | in1 mean | centred | 0=1
Padding | centred | padded | 0=2 1=2 2=2 3=2 4=2
Convolution | padded | a | 0=4 1=3 5=1 6=108 9=2 -23310=1,2.0e-01
Crop | a | b | -23309=2,1,1 -23310=2,-1,-1 -23311=2,-2,-1
ConvolutionDepthWise | b | c | 0=4 1=3 11=1 2=2 4=2 14=0 6=24 7=2 9=5
PReLU | c | d | 0=4
Split | d | d1 d2 d3 |
Pooling | d1 | pooled | 0=1 4=1
InnerProduct | pooled | squeezed | 0=2 1=1 2=8 9=6 -23310=2,0.2,0.5
InnerProduct | squeezed | gate | 0=4 2=8 9=4
BinaryOp | d2 gate | gated | 0=2
Eltwise | gated d3 | e | 0=1 -23301=2,1.5,0.5
Slice | e | e1 e2 e3 | -23300=3,1,-233,-233
Swish | e1 | f1 |
TanH | e2 | f2 |
GELU | e3 | f3 | 0=1
Concat | f3 f1 f2 | g |
Deconvolution | g | h | 0=3 1=3 3=2 4=1 18=1 5=1 6=108 9=3 -23310=2,-1.0,1.0
Reorg | h | i | 0=2 1=1
Convolution | i | j | 0=48 1=1 6=576
PixelShuffle | j | k | 0=2 1=1
HardSwish | k | l |
PixelShuffle | l | m | 0=2
Interp | m | n | 0=3 1=0.5 2=0.5
Interp | in2 | near | 0=1 1=2.0 2=2.0
Interp | in3 | smooth | 0=2 1=2.0 2=2.0
UnaryOp | smooth | negative | 0=1
BinaryOp | negative | o | 0=7 1=1 2=0.25
BinaryOp | o near | p | 0=4
ReLU | n | q | 0=0.5
Eltwise | p q | r | 0=1
Clip | r | out | 0=-0.5 1=1.75
"""


def weights(kind: str, settings: dict[str, str], random: np.random.Generator) -> bytes:
    def plain(count: int) -> bytes:
        return random.normal(0, 0.3, count).astype("<f4").tobytes()

    if kind in ("MemoryData", "PReLU"):
        return plain(int(settings["2" if kind == "MemoryData" else "0"]))
    if "onvolution" not in kind and kind != "InnerProduct":
        return b""
    count_key, bias_key = ("2", "1") if kind == "InnerProduct" else ("6", "5")
    count, outputs = int(settings[count_key]), int(settings["0"])
    kernel = random.normal(0, 2 * (outputs / count) ** 0.5, count)
    is_half = kind == "Convolution"
    tagged = (0x01306B47 * is_half).to_bytes(4, "little") + kernel.astype("<f2" if is_half else "<f4").tobytes()
    return tagged + (plain(outputs) if bias_key in settings else b"")


def write() -> Outputs:
    random, lines, data, blobs = np.random.default_rng(1), [], b"", 0
    for index, layer in enumerate(LAYERS.strip().splitlines()):
        (kind,), inputs, outputs, settings = (part.split() for part in layer.split("|"))
        lines.append(
            " ".join([kind, f"layer{index}", str(len(inputs)), str(len(outputs)), *inputs, *outputs, *settings])
        )
        data += weights(kind, dict(setting.split("=") for setting in settings), random)
        blobs += len(outputs)
    param = FOLDER / "ncnn/layers.param"
    param.write_text("\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""]))
    param.with_suffix(".bin").write_bytes(data)

    net = ncnn.Net()
    net.opt.use_vulkan_compute = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_fp16_packed = net.opt.use_bf16_storage = False
    assert net.load_param(str(param)) == 0 and net.load_model(str(param.with_suffix(".bin"))) == 0
    picture = frame()[0]
    with net.create_extractor() as extractor:
        extractor.input("in", ncnn.Mat(picture).clone())
        return {"ncnn/layers.param": np.array(extractor.extract("out")[1])}
