"""Time a training step of `vitshield train classifier` beside PyTorch's, taking turns, on the same random weights.

usage: train_step.py VITSHIELD_BINARY [--rounds N] [--models tiny base] [--precisions f32 bf16]
A step is the forward and backward passes, clipping, and AdamW. PyTorch has timm's model with fused attention, its fused AdamW, and
autocast for bf16; it gets its batch ready-made, while vitshield decodes PNG files. It pauses vitshield with signals, so it needs Unix.
"""

import argparse
import copy
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import timm
import torch
from PIL import Image
from safetensors.torch import save_file
from timm.models._hub import save_config_for_hf

BATCH = {"tiny": 8, "base": 4}
STEPS = 10  # in a run of ten steps, vitshield reports each one


class Ours:
    def __init__(self, binary: str, folder: Path, batch: int, precision: str) -> None:
        flags = {"model": folder, "out": folder / precision, "test": folder / "images/0.png", "precision": precision}
        flags |= {"epochs": str(STEPS), "batch": str(batch), "chunk": str(batch)}
        command = [binary, "train", "classifier", "--keep-classes", *(f"--{k}={v}" for k, v in flags.items()), str(folder / "images")]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

    def step(self) -> None:
        assert self.process.stderr
        self.process.send_signal(signal.SIGCONT)
        said = ""
        for line in self.process.stderr:
            if line.startswith("step "):
                self.process.send_signal(signal.SIGSTOP)
                return
            said += line
        raise SystemExit(f"vitshield ended early:\n{said}")


class PyTorch:
    def __init__(self, model: Any, batch: int, precision: str) -> None:
        self.model, self.bf16 = copy.deepcopy(model).train(), precision == "bf16"
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=3e-5, weight_decay=0.05, fused=True)
        self.x, self.labels = torch.randn(batch, 3, 224, 224), torch.arange(batch)

    def step(self) -> None:
        self.optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=self.bf16):
            loss = torch.nn.functional.cross_entropy(self.model(self.x), self.labels)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimizer.step()


def prepare(size: str, folder: Path) -> Any:
    model = timm.create_model(f"vit_{size}_patch16_224", num_classes=10)
    save_file(model.state_dict(), folder / "model.safetensors")
    save_config_for_hf(model, folder / "config.json")
    (folder / "images").mkdir()
    count = BATCH[size] + 1  # the first is the test image
    for i in range(count):
        Image.fromarray(torch.randint(0, 256, (224, 224, 3), dtype=torch.uint8).numpy()).save(folder / f"images/{i}.png")
    (folder / "images/labels.csv").write_text("file,label\n" + "".join(f"{i}.png,{i}\n" for i in range(count)))
    return model


def race(ours: Ours, theirs: PyTorch, rounds: int) -> list[float]:
    """Return each side's median seconds. The first step, which allocates, doesn't count."""
    times: list[list[float]] = [[], []]
    for _ in range(1 + rounds):
        for step, record in zip((ours.step, theirs.step), times, strict=True):
            time.sleep(0.05)  # lets the other side's threads stop spinning
            start = time.perf_counter()
            step()
            record.append(time.perf_counter() - start)
    return [statistics.median(record[1:]) for record in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("--rounds", type=int, default=3, choices=range(1, STEPS - 1))
    parser.add_argument("--models", nargs="+", default=list(BATCH), choices=BATCH)
    parser.add_argument("--precisions", nargs="+", default=["f32", "bf16"], choices=["f32", "bf16"])
    args = parser.parse_args()
    print("| model | batch | precision | vitshield ms | PyTorch ms | times faster |\n|---|---|---|---|---|---|")
    for size in args.models:
        with tempfile.TemporaryDirectory() as scratch:
            model = prepare(size, Path(scratch))
            for precision in args.precisions:
                ours = Ours(args.binary, Path(scratch), BATCH[size], precision)
                try:
                    a, b = race(ours, PyTorch(model, BATCH[size], precision), args.rounds)
                finally:
                    ours.process.kill()
                    ours.process.wait()
                print(f"| ViT-{size} | {BATCH[size]} | {precision} | {1000 * a:.0f} | {1000 * b:.0f} | {b / a:.2f} |", flush=True)


if __name__ == "__main__":
    main()
