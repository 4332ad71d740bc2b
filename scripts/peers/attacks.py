"""Compare vitshield's attacks with torchattacks': the same model, photographs and budget, one image at a time, taking turns.

usage: attacks.py VITSHIELD_BINARY PHOTOS [--count 50] [--only pgd,cw] [--threads 1] [--log FILE] [--list]

PHOTOS is a folder with a labels.csv. The first COUNT photographs that the model gets right are attacked. With --log, finished
images are kept in that file and a later run goes on from there. For timing alone, give a small --count and no --log.
It needs Linux, torch, timm and torchattacks (pip install --no-deps torchattacks).
"""

import argparse
import csv
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import timm
import torch
import torchattacks as ta
from PIL import Image

MODEL = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
LEVEL = 1 / 255
TARGET = 340  # zebra

Peer = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


class Likeliest(torch.nn.Module):
    """A model cut down to some classes."""

    def __init__(self, model: torch.nn.Module, classes: torch.Tensor) -> None:
        super().__init__()
        self.model, self.classes = model, classes

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)[:, self.classes]


def cases(m: torch.nn.Module) -> dict[str, tuple[str, Peer]]:
    """Each case's flags for vitshield, and the same attack from torchattacks."""

    def targeted(x: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
        attack = ta.PGD(m, eps=2 * LEVEL, alpha=LEVEL, steps=4, random_start=False)
        attack.set_mode_targeted_by_label(quiet=True)
        return attack(x, torch.tensor([TARGET]))

    def deepfool(x: torch.Tensor, _: torch.Tensor) -> torch.Tensor:
        # torchattacks would take a gradient for each of the 1,000 classes. It gets the ten likeliest, as vitshield does.
        with torch.no_grad():
            classes = m(x)[0].topk(10).indices
        return ta.DeepFool(Likeliest(m, classes).eval())(x, torch.tensor([0]))

    small, flags = {"eps": LEVEL, "alpha": LEVEL / 3, "steps": 3}, "--eps 1/255 --steps 3"
    return {
        "fgsm": ("--method fgsm --eps 1/255", ta.FGSM(m, eps=LEVEL)),
        "pgd": (f"--method pgd {flags}", ta.PGD(m, random_start=False, **small)),
        "pgd-l2": ("--method pgd --norm l2 --eps 0.4 --steps 4", ta.PGDL2(m, eps=0.4, alpha=0.1, steps=4, random_start=False)),
        "pgd-targeted": (f"--method pgd --eps 2/255 --step 1/255 --steps 4 --target {TARGET}", targeted),
        "mifgsm": (f"--method mifgsm {flags}", ta.MIFGSM(m, **small)),
        "difgsm": (f"--method difgsm {flags}", ta.DIFGSM(m, **small)),
        "tifgsm": (f"--method tifgsm {flags}", ta.TIFGSM(m, **small)),
        "apgd-ce": (f"--method apgd {flags}", ta.APGD(m, eps=LEVEL, steps=3)),
        "apgd-dlr": (f"--method apgd --loss dlr {flags}", ta.APGD(m, eps=LEVEL, steps=3, loss="dlr")),
        "cw": ("--method cw", ta.CW(m)),
        "deepfool": ("--method deepfool", deepfool),
        "square": ("--method square --eps 8/255 --steps 60", ta.Square(m, eps=8 * LEVEL, n_queries=60)),
    }


class Ours:
    """The command as a co-process. Its time includes decoding, resizing, judging and writing the file."""

    def __init__(self, binary: str, flags: str, threads: int, out: str) -> None:
        shared = f"--model timm/{MODEL} --precision f32 --at input --seed 0 --threads {threads} --json"
        command = [binary, "attack", *flags.split(), *shared.split(), "--out", out, "-"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def cpu(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def attack(self, photo: Path) -> dict[str, Any]:
        assert self.process.stdout is not None
        cpu, wall = self.cpu(), time.perf_counter()
        print(photo, file=self.process.stdin, flush=True)
        line = json.loads(self.process.stdout.readline())
        if "error" in line:
            raise SystemExit(line["error"])
        fooled = line["success"] and not line["already_wrong"]
        return {"saved": fooled, "l2": line["l2"], "cpu": self.cpu() - cpu, "wall": time.perf_counter() - wall}


def attack_with_peer(m: torch.nn.Module, name: str, peer: Peer, x: torch.Tensor, label: int) -> dict[str, Any]:
    """Only the attack itself is timed."""
    cpu, wall = time.process_time(), time.perf_counter()
    adversarial = peer(x, torch.tensor([label]))
    result: dict[str, Any] = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}
    with torch.no_grad():
        answers = m(torch.cat([adversarial, (adversarial * 255).round() / 255])).argmax(1)
    unrounded, saved = (answers == TARGET if name == "pgd-targeted" else answers != label).tolist()
    return result | {"unrounded": unrounded, "saved": saved, "l2": float((adversarial - x).detach().norm())}


def load(folder: Path, count: int) -> tuple[torch.nn.Module, list[tuple[Path, torch.Tensor, int]]]:
    """Return a model that takes pixels in [0,1], and photographs that it gets right."""
    network = timm.create_model(MODEL, pretrained=True)
    *steps, normalise = timm.data.create_transform(**timm.data.resolve_model_data_config(network)).transforms
    m = torch.nn.Sequential(normalise, network).eval().requires_grad_(False)
    photos: list[tuple[Path, torch.Tensor, int]] = []
    with open(folder / "labels.csv", newline="") as table:
        for row in sorted(csv.DictReader(table), key=lambda row: row["file"]):
            x: Any = Image.open(folder / row["file"]).convert("RGB")
            for step in steps:
                x = step(x)
            if int(m(x[None]).argmax()) == int(row["label"]) != TARGET:
                photos.append((folder / row["file"], x[None], int(row["label"])))
            if len(photos) == count:
                break
    return m, photos


def table_row(name: str, rows: list[dict[str, Any]]) -> str:
    def share(side: str, key: str) -> str:
        return f"{100 * statistics.mean(r[side][key] for r in rows):.0f}%"

    def both(summary: Callable[[list[float]], float], key: str) -> str:
        return " / ".join(f"{summary([r[side][key] for r in rows]):.2f}" for side in ("ours", "peer"))

    cells = [name, str(len(rows)), share("ours", "saved"), share("peer", "unrounded"), share("peer", "saved")]
    return "| " + " | ".join([*cells, both(statistics.median, "l2"), both(statistics.mean, "cpu"), both(statistics.mean, "wall")]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("photos", type=Path)
    parser.add_argument("--count", type=int, default=50)
    parser.add_argument("--only", help="cases, with commas between them")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--log", type=Path, default=Path(os.devnull))
    parser.add_argument("--list", action="store_true", help="only print the photographs' paths")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    m, photos = load(args.photos, args.count)
    if args.list:
        print(*(path for path, _, _ in photos), sep="\n")
        return
    lines = args.log.read_text().splitlines() if args.log.exists() else []
    done = {(r["flags"], r["photo"]): r for r in map(json.loads, lines)}
    print("| attack | images | ours, saved | peer, unrounded | peer, saved | median L2, ours / peer | CPU s | wall s |")
    print("|---" * 8 + "|")
    every = cases(m)
    for name in args.only.split(",") if args.only else every:
        flags, peer = every[name]
        if todo := [p for p in photos if (flags, p[0].name) not in done]:
            with tempfile.TemporaryDirectory() as out, args.log.open("a") as log:
                ours = Ours(args.binary, flags, args.threads, out)
                ours.attack(todo[0][0])  # warms both up
                attack_with_peer(m, name, peer, *todo[0][1:])
                for path, x, label in todo:
                    torch.manual_seed(label)
                    row = {"flags": flags, "photo": path.name, "ours": ours.attack(path), "peer": attack_with_peer(m, name, peer, x, label)}
                    done[flags, path.name] = row
                    print(json.dumps(row), file=log, flush=True)
                ours.process.communicate()
        print(table_row(name, [done[flags, p[0].name] for p in photos]), flush=True)


if __name__ == "__main__":
    main()
