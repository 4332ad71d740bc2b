"""Measure a guard on attacks as they are made and as they are saved, and print the tables of docs/results/detection.md.

usage: grid.py attack OUT MODEL PHOTOS... [--only CELL,CELL]
       grid.py check OUT MODEL PHOTOS... --fits FOLDER

The first makes a folder of OUT/attacks for each cell, from the photographs that the model gets right. outside.py adds other
people's attacks there, from OUT/right.txt. The second checks them all, with the calibrations that families/ wrote. PHOTOS are
folders with a labels.csv or with class folders. Both go on where they stopped. VITSHIELD names the command. It needs Pillow.
"""

import argparse
import csv
import json
import os
import random
import shutil
import subprocess
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

from cells import CELLS, COSTLY, KNOWN, UNSEEN
from pictures import HARMLESS, RESAVES, Change
from PIL import Image
from show import table

Json = dict[str, Any]
Labelled = dict[Path, int]

HARMLESS_PHOTOGRAPHS = 100
RESAVED_PER_CELL = 8


class Share(NamedTuple):
    hits: int
    of: int

    def __str__(self) -> str:
        return f"{self.hits}/{self.of}"


def percent(shares: list[Share]) -> str:
    """The mean over cells, each counted once."""
    rates = [s.hits / s.of for s in shares if s.of]
    return f"{100 * mean(rates):.1f}%" if rates else ""


def flagged(verdicts: list[Json]) -> Share:
    return Share(sum(v["flagged"] for v in verdicts), len(verdicts))


def read_labels(folder: Path) -> Labelled:
    with (folder / "labels.csv").open() as file:
        return {folder / row["file"]: int(row["label"]) for row in csv.DictReader(file)}


class Grid:
    def __init__(self, out: Path, model: str, photos: list[Path], fits: Path) -> None:
        self.out, self.model, self.photos, self.fits = out, model, photos, fits

    def run(self, kept: Path, arguments: list[str], paths: list[Path]) -> list[Json]:
        """Run the command on the paths, unless its lines were kept."""
        if not kept.exists():
            command = [os.environ.get("VITSHIELD", "vitshield"), *arguments, "--model", self.model, "--seed", "1", "--json", "-"]
            done = subprocess.run(command, input="\n".join(map(str, paths)), stdout=subprocess.PIPE, text=True, check=False)
            if done.returncode > 1 and paths:
                raise SystemExit(f"{kept}: {done.stdout[-500:]}")
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(done.stdout)
        return [json.loads(line) for line in kept.read_text().splitlines()]

    def answers(self) -> list[Json]:
        return self.run(self.out / "clean.jsonl", ["classify"], self.photos)

    def right(self) -> list[Path]:
        labels = {path: label for folder in self.photos if (folder / "labels.csv").exists() for path, label in read_labels(folder).items()}
        answers = {Path(a["path"]): a for a in self.answers()}
        right = [path for path, a in answers.items() if labels.get(path) == a["label"] or path.parent.name == a["name"]]
        random.Random(1).shuffle(right)
        (self.out / "right.txt").write_text("\n".join(map(str, right)))
        return right

    def attack(self, only: list[str]) -> None:
        right, first = self.right(), 0
        for cell in CELLS:
            photos = [right[(first + i) % len(right)] for i in range(cell.photographs)]
            first += cell.photographs
            folder = self.out / "attacks" / cell.name
            if (not only or cell.name in only) and not folder.with_suffix(".jsonl").exists():
                shutil.rmtree(folder, ignore_errors=True)
                self.run(folder.with_suffix(".jsonl"), ["attack", *cell.flags.split(), "--out", str(folder)], photos)

    def changed(self, name: str, images: Labelled, change: Change) -> Labelled:
        folder = self.out / "changed" / name
        folder.mkdir(parents=True, exist_ok=True)
        for path in images:
            if not (folder / f"{path.stem}.png").exists():
                change(Image.open(path).convert("RGB"), random.Random(path.stem)).save(folder / f"{path.stem}.png", compress_level=1)
        return {folder / f"{path.stem}.png": label for path, label in images.items()}

    def check(self, name: str, images: Labelled, fit: str = "all") -> list[Json]:
        """The verdicts, leaving out any image that has its true label: an attack counts only if it fools the model as saved."""
        flags = ["--calibration", str(self.fits / f"{'all' if fit == 'alone' else fit}.json")]
        flags += ["--witness", "none"] if fit == "alone" else []
        verdicts = self.run(self.out / "verdicts" / fit / f"{name}.jsonl", ["check", *flags], list(images))
        return [v | {"truth": label} for v, label in zip(verdicts, images.values(), strict=True) if v["label"] != label]

    def cell(self, name: str, resave: str = "", most: int = 30, fit: str = "all") -> list[Json]:
        folder = self.out / "attacks" / name
        images = read_labels(folder)
        if folder.with_suffix(".jsonl").exists():
            fooled = {Path(r["out"]).name for r in self.run(folder.with_suffix(".jsonl"), [], []) if r.get("success")}
            images = {path: label for path, label in images.items() if path.name in fooled}
        images = dict(list(images.items())[:most])
        if resave:
            name = f"{name}, {resave}"
            images = self.changed(name, images, RESAVES[resave])
        return self.check(name, images, fit)

    def made(self) -> list[str]:
        folders = [labels.parent for labels in (self.out / "attacks").glob("*/labels.csv")]
        own = {cell.name for cell in CELLS}
        return sorted(f.name for f in folders if f.name not in own or f.with_suffix(".jsonl").exists())

    def show_false_alarms(self) -> None:
        clean = {Path(a["path"]): -1 for a in self.answers()}
        rows = [["clean", str(flagged(self.check("clean", clean)))]]
        for name, change in HARMLESS.items():
            some = dict(random.Random(name).sample(sorted(clean.items()), HARMLESS_PHOTOGRAPHS))
            rows.append([name, str(flagged(self.check(name, self.changed(name, some, change))))])
        rows.append(["clean, without the witness", str(flagged(self.check("clean", clean, "alone")))])
        table("False alarms", ["", "flagged"], rows)

    def show_never_met(self, title: str, names: list[str]) -> None:
        columns = [[flagged(self.cell(n, resave, 40, fit)) for n in names] for resave, fit in (("", "all"), ("JPEG 90", "all"))]
        columns.append([flagged(self.cell(n, "JPEG 90", 40, "alone")) for n in names])
        rows = [[name, *(str(column[i]) for column in columns)] for i, name in enumerate(names)]
        table(title, ["", "as made", "JPEG 90", "JPEG 90, without the witness"], [*rows, ["mean", *map(percent, columns)]])

    def show_known(self) -> None:
        cells = [c for c in CELLS if c.family != UNSEEN and c.name in self.made()]
        caught = {c: flagged(self.cell(c.name)) for c in cells}
        left_out = {c: flagged(self.cell(c.name, fit=f"without-{c.family}")) for c in cells}
        offered = {c: [v for v in self.cell(c.name) if "recovered" in v] for c in cells}
        recovered = {c: Share(sum(v["recovered"]["label"] == v["truth"] for v in offered[c]), len(offered[c])) for c in cells}
        columns = (caught, left_out, recovered)
        rows = [[c.name, *(str(column[c]) for column in columns)] for c in cells]
        groups = {family: [c for c in cells if c.family == family] for family in dict.fromkeys(c.family for c in cells)}
        groups["all but transfer"] = [c for c in cells if c in KNOWN + COSTLY]
        rows += [[f"mean, {name}", *(percent([column[c] for c in group]) for column in columns)] for name, group in groups.items()]
        table("Known attacks", ["", "flagged", "family left out", "recovered"], rows)

    def show_resaved(self) -> None:
        names = [c.name for c in KNOWN if c.name in self.made() and not c.name.startswith("input-")]
        rows = []
        for resave, fit in [*((resave, "all") for resave in RESAVES), ("JPEG 90", "alone")]:
            share = flagged([v for name in names for v in self.cell(name, resave, RESAVED_PER_CELL, fit)])
            rows.append([resave + (", without the witness" if fit == "alone" else ""), str(share), percent([share])])
        table("Known attacks, saved again", ["", "flagged", ""], rows)

    def show_scores(self, groups: dict[str, list[Json]]) -> None:
        """What each score would flag if it had the whole 1% to itself."""
        clean: dict[str, list[float]] = json.loads((self.fits / "all.json").read_text())["scores"]
        limits = {name: sorted(scores)[-((len(scores) + 1) // 100)] for name, scores in clean.items()}
        rows = []
        for title, verdicts in groups.items():
            alone = [Share(sum(v["scores"][name] > limit for v in verdicts), len(verdicts)) for name, limit in limits.items()]
            rows.append([title, str(len(verdicts)), *(percent([s]) for s in [*alone, flagged(verdicts)])])
        table("Each score's share", ["", "images", *limits, "together"], rows)

    def show(self) -> None:
        families = {cell.name: cell.family for cell in CELLS}
        never_met = [name for name in self.made() if families.get(name) == UNSEEN]
        outside = [name for name in self.made() if name not in families]
        known = [name for name in self.made() if name not in never_met + outside]
        self.show_false_alarms()
        self.show_never_met("Kinds that the fit never met", never_met)
        self.show_never_met("Other people's code", outside)
        self.show_resaved()
        self.show_known()
        groups = {"known kinds, as made": [v for name in known for v in self.cell(name)]}
        groups["never met, JPEG 90"] = [v for name in never_met + outside for v in self.cell(name, "JPEG 90", 40)]
        self.show_scores(groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=["attack", "check"])
    parser.add_argument("out", type=Path)
    parser.add_argument("model")
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--only", default="")
    parser.add_argument("--fits", type=Path, default=Path("fits"))
    given = parser.parse_args()
    grid = Grid(given.out, given.model, given.photos, given.fits)
    if given.job == "attack":
        grid.attack(given.only.split(",") if given.only else [])
    else:
        grid.show()


if __name__ == "__main__":
    main()
