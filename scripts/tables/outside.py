"""Attack photographs with other people's code, which the guard was neither fitted on nor tuned to.

usage: outside.py MODEL LIST OUT [CELL...]

MODEL is a hub name for transformers or a folder for timm, and LIST names one photograph a line. Each cell becomes a folder of OUT with
30 attacks that fooled the model, or as many as 60 photographs gave. It needs torch, timm, transformers, foolbox and torchattacks.
"""

import csv
import itertools
import sys
from collections.abc import Callable
from pathlib import Path

import foolbox
import numpy as np
import timm
import torch
import torchattacks
from PIL import Image
from transformers import AutoImageProcessor, AutoModelForImageClassification

LEVEL = 1 / 255
SUCCESSES, TRIES = 30, 60

Attack = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]


class Classifier(torch.nn.Module):
    """A model of pixels from 0 to 1. It computes in bf16 to save time."""

    def __init__(self, name: str) -> None:
        super().__init__()
        if Path(name).is_dir():
            self.model = timm.create_model(f"local-dir:{name}", pretrained=True)
            settings = timm.data.resolve_model_data_config(self.model)
            self.mean, self.deviation = settings["mean"], settings["std"]
            transform = timm.data.create_transform(**settings | {"mean": (0, 0, 0), "std": (1, 1, 1)})
            self.see = lambda image: transform(image)[None]
            self.resize = transform.transforms[0]
        else:
            self.model = AutoModelForImageClassification.from_pretrained(name)
            processor = AutoImageProcessor.from_pretrained(name)
            self.mean, self.deviation = processor.image_mean, processor.image_std
            self.see = lambda image: processor(image, do_normalize=False, return_tensors="pt").pixel_values
            self.resize = lambda image: image.resize((processor.size["width"], processor.size["height"]))
        self.model.bfloat16().requires_grad_(False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        mean, deviation = (torch.tensor(v).view(1, 3, 1, 1) for v in (self.mean, self.deviation))
        output = self.model(((x - mean) / deviation).bfloat16())
        return getattr(output, "logits", output).float()


def cells(model: Classifier) -> dict[str, Attack]:
    def of_foolbox(attack: foolbox.Attack, budget: float | None) -> Attack:
        return lambda x, y: attack(foolbox.PyTorchModel(model, bounds=(0, 1), device="cpu"), x, y, epsilons=budget)[1]

    return {
        "torchattacks-pgd": torchattacks.PGD(model, eps=4 * LEVEL, alpha=LEVEL, steps=7),
        "torchattacks-nifgsm": torchattacks.NIFGSM(model, eps=4 * LEVEL, alpha=LEVEL, steps=5),
        "torchattacks-jitter": torchattacks.Jitter(model, eps=8 * LEVEL, alpha=2 * LEVEL, steps=5),
        "torchattacks-ffgsm": torchattacks.FFGSM(model),
        "foolbox-l2-pgd": of_foolbox(foolbox.attacks.L2PGD(steps=7, rel_stepsize=0.3), 2.0),
        "foolbox-adam-pgd": of_foolbox(foolbox.attacks.LinfAdamPGD(steps=7, rel_stepsize=0.3), 2 * LEVEL),
        "foolbox-ddn": of_foolbox(foolbox.attacks.DDNAttack(steps=10), None),
    }


def run(model: Classifier, attack: Attack, photos: list[Path], out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows: list[tuple[str, int]] = []
    for photo in photos:
        image = Image.open(photo).convert("RGB")
        seen = model.see(image)
        label = model(seen).argmax(1)
        levels = (attack(seen, label).detach() * 255).round().clamp(0, 255)
        if model(levels / 255).argmax(1) != label:
            # The file keeps what the model crops away, so that the model sees exactly the attacked pixels.
            frame, middle = model.resize(image), Image.fromarray(levels[0].permute(1, 2, 0).numpy().astype(np.uint8))
            frame.paste(middle, (round((frame.width - middle.width) / 2), round((frame.height - middle.height) / 2)))
            frame.save(out / f"{photo.stem}.png")
            rows.append((f"{photo.stem}.png", int(label)))
        if len(rows) == SUCCESSES:
            break
    with (out / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("file", "label"), *rows])


def main(name: str, listed: str, out: str, *chosen: str) -> None:
    model = Classifier(name).eval()
    photos = itertools.cycle(map(Path, Path(listed).read_text().splitlines()))
    for cell, attack in cells(model).items():
        own = list(itertools.islice(photos, TRIES))
        if (not chosen or cell in chosen) and not Path(out, cell, "labels.csv").exists():
            torch.manual_seed(1)
            run(model, attack, own, Path(out, cell))


if __name__ == "__main__":
    main(*sys.argv[1:])
