"""Usage: run_onnx.py MODEL FRAMES WIDTH TIME. FRAMES and standard output hold planes of f32."""

import sys

import numpy as np
import onnxruntime

model, frames, width, time = sys.argv[1:]
session = onnxruntime.InferenceSession(model)
names = [port.name for port in session.get_inputs()]
pictures = [name for name in names if name != "time"]
feed = dict(zip(pictures, np.fromfile(frames, np.float32).reshape(len(pictures), 1, 3, -1, int(width)), strict=True))
if "time" in names:
    feed["time"] = np.array([float(time)], np.float32)
sys.stdout.buffer.write(session.run(["output"], feed)[0].tobytes())
