"""Times upframe beside onnxruntime and ncnn with the same threads, in one run, and compares their pictures.

The peers run the network alone; upframe's time also has YUV to RGB and back. The three take turns for some rounds,
and the best of each one's medians counts.
"""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
import onnxruntime
from cases import Case, arguments, bench, our_picture, prepare, read
from ncnn_model import ncnn_files
from numpy.typing import NDArray

SAMPLING_MS = 700


def median_ms(run: Callable[[], object]) -> float:
    """As in `upframe bench`: one run to warm up, and then at least three."""
    run()
    times: list[float] = []
    while len(times) < 3 or sum(times) < SAMPLING_MS:
        began = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def frames(case: Case) -> list[NDArray[np.float32]]:
    return [np.ascontiguousarray(read(path).transpose(2, 0, 1)) for path in case.pictures()]


def with_onnxruntime(case: Case, threads: int) -> Callable[[], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(case.folder / "model.onnx", options, ["CPUExecutionProvider"])
    values = [*(frame[None] for frame in frames(case)), np.array([0.5], np.float32)]
    feed = {port.name: value for port, value in zip(session.get_inputs(), values, strict=False)}
    return lambda: session.run(None, feed)[0][0]


def with_ncnn(case: Case, threads: int) -> Callable[[], Any]:
    """ncnn's files leave the padding of the frame to their caller."""
    net = ncnn.Net()
    net.opt.use_vulkan_compute, net.opt.num_threads = False, threads
    param, weights = ncnn_files(case)
    if net.load_param(str(param)) or net.load_model(str(weights)):
        raise ValueError(f"ncnn cannot load {param}")
    ops = (node["op"] for node in case.header()["graph"]["nodes"])
    none: dict[str, Any] = {"sides": {"left": 0}, "multiple": 1}
    pad = next((op["pad"] for op in ops if isinstance(op, dict) and "pad" in op), none)
    border = pad["sides"]["left"]
    sides = [(0, 0), *((border, border + -side % pad["multiple"]) for side in (case.height, case.width))]
    values = [np.pad(frame, sides, "reflect") for frame in frames(case)]
    values.append(np.full_like(values[0][:1], 0.5))

    def run() -> Any:
        extractor = net.create_extractor()
        for name, value in zip(net.input_names(), values, strict=False):
            # Layers that work in place crash on memory that ncnn does not own.
            extractor.input(name, ncnn.Mat(value).clone())
        status, result = extractor.extract(net.output_names()[-1])
        if status:
            raise ValueError(f"ncnn failed on {param}")
        return result

    return run


def main() -> None:
    parser = arguments(__doc__, "an ncnn model, or a plain stack of convolutions such as lite")
    cores = len(os.sched_getaffinity(0))
    parser.add_argument("--threads", type=int, nargs="+", default=[cores], help="default: one for each core")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    print(f"{cores} cores, onnxruntime {onnxruntime.__version__}, ncnn {ncnn.__version__}\n")
    columns = ["Model", "Input", "Threads", "upframe, ms", "GFLOP/s", "onnxruntime, ms", "ncnn, ms", "Ratio"]
    columns += ["Levels from onnxruntime", "Peak MiB"]
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for text in args.cases:
        with tempfile.TemporaryDirectory() as scratch:
            case = prepare(text, args.upframe, args.picture, Path(scratch, "case"))
            export = [args.upframe, "convert", case.model, "-o", case.folder / "model.onnx"]
            subprocess.run(export, check=True, capture_output=True)
            theirs = with_onnxruntime(case, cores)().transpose(1, 2, 0).clip(0, 1)
            levels = np.abs(np.rint(255 * theirs) - 255 * our_picture(case, args.upframe, "--device", "cpu")).max()
            times: dict[int, list[list[float]]] = {threads: [] for threads in args.threads}
            for threads in args.threads * args.rounds:
                report = bench(case, args.upframe, "--device", "cpu", "--workers", str(threads), "--frames", "1")
                peers = [median_ms(peer(case, threads)) for peer in (with_onnxruntime, with_ncnn)]
                times[threads].append([report["gpu_ms"], *peers])
            for threads, rounds in times.items():
                ours, *peers = map(min, zip(*rounds, strict=True))
                cells = [case.name, f"{case.width}x{case.height}", str(threads), f"{ours:.0f}"]
                cells += [f"{report['flop'] / ours / 1e6:.0f}", *(f"{peer:.0f}" for peer in peers)]
                cells += [f"{min(peers) / ours:.2f}", f"{levels:.0f}", str(report["peak_host_bytes"] >> 20)]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
