"""Attack a hardened bundle's witness with torchattacks, to see whether outside code beats ours.

usage: witness.py BUNDLE PROTECTION.json COUNT

PROTECTION.json is what scripts/tables/protection printed. Of the photographs on which our attack left the witness right, this takes the
COUNT that came closest. It opens both models with timm, and attacks the file's pixels through the guarded model's resize and crop.
"""

import json
import sys
from pathlib import Path

import numpy as np
import timm
import torch
import torchattacks
from PIL import Image
from torch.nn.functional import interpolate


class Witness(torch.nn.Module):
    """The witness as the guard asks it, for a file's pixels from 0 to 1."""

    def __init__(self, bundle: Path) -> None:
        super().__init__()
        self.model = timm.create_model(f"local-dir:{bundle / 'witness'}", pretrained=True).requires_grad_(False)
        self.own = self.model.pretrained_cfg
        self.guarded = timm.create_model(f"local-dir:{bundle / 'model'}").pretrained_cfg

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        side = self.guarded["input_size"][-1]
        short = int(side / self.guarded["crop_pct"])
        height, width = (short * length // min(x.shape[2:]) for length in x.shape[2:])
        x = interpolate(x, (height, width), mode=self.guarded["interpolation"], antialias=True).clamp(0, 1)
        top, left = round((height - side) / 2), round((width - side) / 2)
        x = interpolate(x[..., top : top + side, left : left + side], self.own["input_size"][1:], mode="bilinear", antialias=True)
        mean, deviation = (torch.tensor(self.own[key]).view(1, 3, 1, 1) for key in ("mean", "std"))
        with torch.autocast("cpu", torch.bfloat16):
            return self.model((x - mean) / deviation).float()


def lead(logits: torch.Tensor, label: int) -> float:
    return float((logits[0, label] - logits[0, torch.arange(logits.shape[1]) != label].max()).detach())


def main(bundle: Path, measured: Path, count: int) -> None:
    witness, result = Witness(bundle).eval(), json.loads(measured.read_text())
    eps, classes = result["protection"]["eps"], json.loads((bundle / "witness/config.json").read_text())["label_names"]
    attacks = {
        "apgd-t": torchattacks.APGDT(witness, eps=eps, steps=100, n_classes=4),  # the three likeliest wrong classes
        "square": torchattacks.Square(witness, eps=eps, n_queries=500),
    }
    survivors = sorted((score, path) for path, score in result["lowest"].items() if score > 0)
    for ours, path in survivors[:count]:
        x = torch.from_numpy(np.array(Image.open(path).convert("RGB"))).permute(2, 0, 1)[None] / 255
        label = classes.index(Path(path).parent.name)
        leads = {name: lead(witness(attack(x, torch.tensor([label]))), label) for name, attack in attacks.items()}
        fooled = [name for name, value in leads.items() if value < 0]
        print(json.dumps({"path": path, "clean": lead(witness(x), label), "ours": ours, "fooled": fooled}), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
