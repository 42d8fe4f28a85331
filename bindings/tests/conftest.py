"""The tests of the Python package and the VapourSynth plugin. `tools/test-bindings` builds those and runs these."""

import json
import os
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """An empty folder but for two small models, with no way to download another."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UPFRAME_MODEL_MIRROR", "file:///nowhere")
    for name in ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "home"))

    inputs = [({"input": name}, []) for name in ("frame", "next_frame", "time")]
    fade = [({"binary": "sub"}, [1, 0]), ({"binary": "mul"}, [3, 2]), ({"binary": "add"}, [0, 4])]
    write_model("fade.safetensors", "interpolate", inputs + fade)

    # A sum of the frames from two before to one after. No two weights are alike, so that a wrong order shows.
    inputs = [({"input": {"frame_at": offset}}, []) for offset in range(-2, 2)]
    pad = dict.fromkeys(("left", "top", "right", "bottom"), 0)
    conv = {"weight": 0, "bias": None, "stride": [1, 1], "dilation": [1, 1], "pad": pad, "groups": 1}
    weights = np.hstack([np.eye(3) * share for share in (0.1, 0.2, 0.3, 0.4)]).reshape(3, 12, 1, 1)
    write_model("sum.safetensors", "upscale", [*inputs, ("concat", [0, 1, 2, 3]), ({"conv": conv}, [4])], weights)


def write_model(name, kind, nodes, weights=None):
    graph = {"nodes": [{"name": "", "op": op, "inputs": inputs} for op, inputs in nodes], "output": len(nodes) - 1}
    model = {"version": 1, "kind": kind, "scale": 1, "any_time": kind == "interpolate", "source_sha256": ""}
    header = {"__metadata__": {"upframe": json.dumps(model | {"graph": graph, "licence": None, "half_flow": None})}}
    data = b""
    if weights is not None:
        data = weights.astype("<f4").tobytes()
        header["weight.0"] = {"dtype": "F32", "shape": weights.shape, "data_offsets": [0, len(data)]}
    text = json.dumps(header).encode()
    Path(name).write_bytes(struct.pack("<Q", len(text)) + text + data)


@pytest.fixture
def vspipe():
    if program := os.environ.get("UPFRAME_TEST_VSPIPE") or shutil.which("vspipe"):
        return program
    reason = "the plugin's tests need vspipe: install VapourSynth, or micromamba to have it fetched"
    if "CI" in os.environ:
        pytest.fail(f"cannot skip in CI: {reason}")
    pytest.skip(reason)
