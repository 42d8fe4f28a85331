"""ONNX graphs built node by node: what other exporters write, and what must be refused."""

import numpy as np
import onnx
from common import FOLDER, Outputs, frame, run_onnx
from onnx import TensorProto, helper

OPEN = ("n", 3, "h", "w")


def node(op: str, inputs: list[str], output: str, **attributes: object) -> onnx.NodeProto:
    return helper.make_node(op, inputs, [output], **attributes)


def graph(nodes: list, constants: dict | None = None, opset: int = 19, shape: tuple = OPEN) -> onnx.ModelProto:
    """From `x` to `y`. Constants go in the typed fields, where PyTorch would use `raw_data`."""

    def tensor(name: str, values: np.ndarray) -> onnx.TensorProto:
        element = {"i": TensorProto.INT64, "f": TensorProto.FLOAT16 if values.itemsize == 2 else TensorProto.FLOAT}
        return helper.make_tensor(name, element[values.dtype.kind], values.shape, values.flatten())

    tensors = [tensor(name, np.asarray(values)) for name, values in (constants or {}).items()]
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, sides) for name, sides in (("x", shape), ("y", None))
    )
    body = helper.make_graph(nodes, "test", [x], [y], tensors)
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", opset)], ir_version=9)


def weights(*shape: int) -> np.ndarray:
    return np.random.default_rng(sum(shape)).normal(0, np.prod(shape[1:]) ** -0.5, shape)


def channels_last() -> onnx.ModelProto:
    """As converted from TensorFlow and then to f16, which leaves casts out of order."""
    nodes = [
        node("Sub", ["x", "mean"], "centred"),
        node("Transpose", ["centred"], "planes", perm=[0, 3, 1, 2]),
        node("SpaceToDepth", ["planes"], "folded", blocksize=2),
        node("Conv", ["folded", "w1"], "small", auto_pad="SAME_UPPER", strides=[2, 2]),
        node("ConvTranspose", ["small", "w2"], "large", auto_pad="SAME_UPPER", strides=[2, 2]),
        node("Conv", ["large", "w3"], "deep", auto_pad="SAME_LOWER"),
        node("DepthToSpace", ["deep"], "shuffled", blocksize=4),
        node("Transpose", ["shuffled"], "pixels", perm=[0, 2, 3, 1]),
        node("Add", ["mean", "pixels"], "y"),
        node("Cast", ["w3 f16"], "w3", to=TensorProto.FLOAT),
    ]
    constants = {"mean": [0.4, 0.5, 0.6], "w1": weights(4, 12, 3, 3), "w2": weights(4, 3, 3, 3)}
    return graph(nodes, constants | {"w3 f16": weights(48, 3, 2, 2).astype(np.float16)}, shape=("n", "h", "w", 3))


def repeats() -> onnx.ModelProto:
    """PyTorch's `repeat_interleave` and `repeat`, as residuals before a shuffle."""
    nodes = [
        node("Unsqueeze", ["x", "axis"], "spread"),
        node("Tile", ["spread", "each"], "copies"),
        node("Shape", ["x"], "sides", start=2),
        node("Concat", ["front", "sides"], "shape", axis=0),
        node("Reshape", ["copies", "shape"], "interleaved"),
        node("Tile", ["x", "all"], "repeated"),
        node("Conv", ["repeated", "w"], "detail", pads=[1, 1, 1, 1]),
        node("Add", ["detail", "interleaved"], "sum"),
        node("DepthToSpace", ["sum"], "y", blocksize=2, mode="CRD"),
    ]
    counts = {"axis": [2], "each": [1, 1, 4, 1, 1], "front": [1, 12], "all": [1, 2, 1, 1]}
    return graph(nodes, counts | {"w": weights(12, 6, 3, 3)})


def resizes() -> onnx.ModelProto:
    """Every supported sampling rule, each at two scales, summed."""
    rules = [
        {"mode": "nearest"},
        {"mode": "nearest", "nearest_mode": "round_prefer_ceil"},
        {"mode": "nearest", "nearest_mode": "floor", "coordinate_transformation_mode": "asymmetric"},
        {"mode": "linear", "coordinate_transformation_mode": "asymmetric"},
        {"mode": "linear", "coordinate_transformation_mode": "pytorch_half_pixel"},
        {"mode": "cubic", "cubic_coeff_a": -0.5},
    ]
    nodes = []
    for index, rule in enumerate(rules):
        nodes.append(node("Resize", ["x", "", "up"], f"up{index}", axes=[2, 3], **rule))
        nodes.append(node("Conv", [f"up{index}", "w"], f"mixed{index}", pads=[1, 1, 1, 1]))
        nodes.append(node("Resize", [f"mixed{index}", "", "down"], f"down{index}", **rule))
    nodes.append(node("Sum", [f"down{index}" for index in range(len(rules))], "y"))
    return graph(nodes, {"up": [4.0, 4.0], "down": [1, 1, 0.5, 0.5], "w": weights(3, 3, 3, 3) / 2}, opset=21)


def pointwise() -> onnx.ModelProto:
    nodes = [
        node("Pad", ["x", "pads", "", "axes"], "padded"),
        node("Slice", ["padded", "starts", "ends", "axes"], "moved"),
        node("Slice", ["moved", "last", "first", "one", "last"], "reversed"),
        node("Neg", ["reversed"], "a"),
        node("Exp", ["a"], "b"),
        node("Reciprocal", ["b"], "c"),
        node("Div", ["two", "c"], "d"),
        node("Sub", ["x", "d"], "e"),
        node("Abs", ["e"], "f"),
        node("Softplus", ["e"], "g"),
        node("Min", ["f", "g", "two"], "h"),
        node("Dropout", ["h"], "i"),
        node("Max", ["i", "x"], "y"),
    ]
    constants = {"pads": [2, 0, 1, 3], "axes": [2, -1], "starts": [1, 2], "ends": [-2, -1], "two": 2.0}
    return graph(nodes, constants | {"last": [-1], "first": [-9], "one": [1]}, opset=22)


def refused() -> dict[str, onnx.ModelProto]:
    twice = {"s": [1.0, 1.0, 2.0, 2.0]}
    corners = node("Resize", ["x", "", "s"], "y", mode="linear", coordinate_transformation_mode="align_corners")
    by_width = [node("Shape", ["x"], "w", start=3), node("Cast", ["w"], "f", to=1), node("Div", ["x", "f"], "y")]
    outside = graph([node("Conv", ["x", "w"], "y")], {"w": weights(3, 3, 1, 1)})
    outside.graph.initializer[0].data_location = TensorProto.EXTERNAL
    outside.graph.initializer[0].external_data.add(key="location", value="../expected.safetensors")
    return {
        "softmax": graph([node("Softmax", ["x"], "y", name="attend")]),
        "attribute": graph([node("Relu", ["x"], "y", leak=0.5)]),
        "align-corners": graph([corners], twice),
        "cycle": graph([node("Add", ["x", "b"], "y"), node("Relu", ["y"], "b")]),
        "size-dependent": graph(by_width),
        "fixed-crop": graph([node("Slice", ["x", "s", "e", "a"], "y")], {"s": [0, 0], "e": [32, 32], "a": [2, 3]}),
        "huge-constant": graph([node("ConstantOfShape", ["s"], "c"), node("Add", ["x", "c"], "y")], {"s": [10**6] * 3}),
        "outside-folder": outside,
        "future-opset": graph([node("Relu", ["x"], "y")], opset=99),
        "depth-map": graph([node("Conv", ["x", "w"], "y")], {"w": weights(1, 3, 1, 1)}),
        "turned": graph([node("Transpose", ["x"], "y", perm=[0, 1, 3, 2])]),
    }


def write() -> Outputs:
    for name, model in refused().items():
        (FOLDER / f"refused/{name}.onnx").write_bytes(model.SerializeToString())
    outputs = {}
    models = {"channels-last": channels_last(), "repeats": repeats(), "resizes": resizes(), "pointwise": pointwise()}
    for name, model in models.items():
        path = FOLDER / f"onnx/{name}.onnx"
        onnx.save(model, path)
        if name == "channels-last":
            output = run_onnx(path, frame(12, 8).transpose(0, 2, 3, 1)).transpose(2, 0, 1)
        else:
            output = run_onnx(path, frame())
        outputs[f"onnx/{name}.onnx"] = output
    return outputs
