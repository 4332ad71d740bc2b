"""Time PyTorch and ONNX Runtime on the work of the Go benchmark BenchmarkThreads: one image through ViT-B/16 with random weights.

usage: threads.py THREADS...
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import onnxruntime
import torch
from transformers import ViTConfig, ViTForImageClassification


def milliseconds(run: Callable[[], object]) -> str:
    times = []
    for _ in range(13):
        start = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - start))
    return f"{statistics.median(times[3:]):.1f}"


def main() -> None:
    pixels = torch.rand(1, 3, 224, 224)
    f32, bf16 = (ViTForImageClassification(ViTConfig()).eval().to(kind) for kind in (torch.float32, torch.bfloat16))
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        torch.onnx.export(f32, (pixels,), f"{folder}/vit.onnx", input_names=["pixels"], verbose=False)
        print("threads, PyTorch f32, PyTorch bf16, ONNX Runtime f32")
        for threads in map(int, sys.argv[1:]):
            torch.set_num_threads(threads)
            row = [milliseconds(partial(f32, pixels)), milliseconds(partial(bf16, pixels.bfloat16()))]
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            session = onnxruntime.InferenceSession(f"{folder}/vit.onnx", options, providers=["CPUExecutionProvider"])
            row.append(milliseconds(partial(session.run, None, {"pixels": pixels.numpy()})))
            print(threads, *row, sep=", ")


if __name__ == "__main__":
    main()
