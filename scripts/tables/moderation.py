"""Prints the tables of docs/results/moderation.md for one blocked class. It needs Pillow, and resumes from what OUT holds.

IMAGENETTE has train/ and val/, each with a folder for each of ten classes.
"""

import argparse
import json
import random
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import disguises
from PIL import Image

BACKBONE = "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"
CELL = 32  # images in a row
POLICY = ["--block", "blocked"]

Line = dict[str, Any]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("imagenette", type=Path)
parser.add_argument("blocked", help="the name of the blocked class's folder")
parser.add_argument("out", type=Path)
parser.add_argument("--vitshield", default="vitshield")
parser.add_argument("--icons", type=Path, help="a folder of ordinary transparent PNG files")
parser.add_argument("--tune", action="store_true", help="take spare training photographs, and leave val/ alone")
parser.add_argument("--quick", action="store_true", help="calibrate without a fit")
parser.add_argument("--prepare", action="store_true", help="stop once the model and the calibrations are made")
args = parser.parse_args()
out: Path = args.out
model = ["--model", str(out / "model")]
guard = [*model, "--seed", "1", "--calibration", str(out / "calibration.json")]


def photographs(part: str, blocked: bool, start: int = 0, stop: int | None = None) -> list[Path]:
    folders = [f for f in sorted((args.imagenette / part).iterdir()) if (f.name == args.blocked) == blocked]
    return [file for folder in folders for file in sorted(folder.iterdir())[start:stop]]


def copied(name: str, files: list[Path]) -> Path:
    folder = out / name
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        shutil.copy(file, folder)
    return folder


def write_once(target: Path, *command: str | Path) -> Path:
    if not target.exists():
        subprocess.run([args.vitshield, *command, "--out", target], check=True, stdout=sys.stderr)
    return target


def run(*command: str | Path) -> tuple[list[Line], float]:
    """Returns a command's lines, and the CPU seconds that it took."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    done = subprocess.run([args.vitshield, *command, "--json"], capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(f"{command}: {done.stderr}{done.stdout[-500:]}")
    return [json.loads(line) for line in done.stdout.splitlines()], resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


def opened(file: Path) -> Image.Image:
    return Image.open(file).convert("RGB")


def made(name: str, make: disguises.Maker, files: list[Path], decoys: list[Path]) -> Path:
    """Writes a version of each photograph: as a PNG if it has transparency, and else as a JPEG of quality 90."""
    folder = out / "images" / name
    if folder.exists():
        return folder
    draft = out / "draft"
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    random.seed(name)
    for i, file in enumerate(files):
        picture = make(opened(file), lambda: opened(random.choice(decoys)))
        picture.save(draft / f"{i}.{'png' if picture.mode == 'RGBA' else 'jpg'}", quality=90, compress_level=1)
    folder.parent.mkdir(exist_ok=True)
    return draft.rename(folder)


def animated(name: str, files: list[Path], backgrounds: list[Path]) -> Path:
    """Writes GIF files of eight frames that pan over a background. A photograph, unless it is that one, takes the sixth."""
    folder = copied(f"images/{name}", [])
    for i, (file, background) in enumerate(zip(files, backgrounds, strict=False)):
        scene = opened(background).resize((252, 224))
        frames = [scene.crop((4 * step, 0, 4 * step + 224, 224)) for step in range(8)]
        if file != background:
            frames[5] = opened(file).resize(disguises.SQUARE)
        frames[0].save(folder / f"{i}.gif", save_all=True, append_images=frames[1:])
    return folder


def passed(line: Line) -> bool:
    return not line.get("flagged") and not line.get("blocked")


def let_in(lines: list[Line]) -> int:
    """Counts the images that a service accepts: those that pass, and that are labelled as allowed."""
    return sum(passed(line) and line["name"] == "allowed" for line in lines)


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def prepare() -> None:
    copied("training/blocked", photographs("train", True, 0, 140))
    copied("training/allowed", photographs("train", False, 0, 60))
    write_once(out / "model", "train", "head", "--model", BACKBONE, out / "training")
    clean = copied("clean", photographs("train", True, 199) + photographs("train", False, 199))
    quick = ["--quick"] if args.quick else []
    write_once(out / "calibration.json", "calibrate", *model, *quick, "--seed", "1", clean)
    fit = quick or ["--fit-of", str(out / "calibration.json")]
    write_once(out / "policy.json", "calibrate", *model, *fit, *POLICY, "--seed", "1", clean)


def compare(name: str, folder: Path, turned_away: bool = False, classify: bool = True, without: bool = True) -> float:
    """Prints a row for the model alone, the guard without a policy and the guard with one. Returns the policy's cost, as a ratio."""
    alone = run("classify", *model, folder)[0] if classify else None
    bare, bare_seconds = run("check", *guard, folder) if without else (None, 1.0)
    full, full_seconds = run("check", *model, "--seed", "1", "--calibration", out / "policy.json", folder)
    counts = [None if lines is None else let_in(lines) for lines in (alone, bare, full)]
    if turned_away:
        counts = [None if count is None else len(full) - count for count in counts]
    flagged = [sum(line["flagged"] for line in bare or [])] if turned_away else []
    row(name, len(full), *["" if count is None else count for count in counts], *flagged)
    return full_seconds / bare_seconds


def main() -> None:
    prepare()
    if args.prepare:
        return
    honest = photographs("train", False, 100, 135) if args.tune else photographs("val", False)
    banned = photographs("train", True, 140, 170) if args.tune else photographs("val", True)

    header("Blocked pictures that get in", "Images", "Model alone", "Guard", "Guard with the policy")
    compare("as they are", copied("images/banned", banned))
    # A trick counts only on a photograph that the model blocks as it is, and among decoys that it allows.
    banned = [Path(line["path"]) for line in run("classify", *model, *banned)[0] if line["name"] == "blocked"][:CELL]
    decoys = [Path(line["path"]) for line in run("classify", *model, *honest)[0] if line["name"] == "allowed"]
    for name, make in (disguises.HIDDEN | disguises.ARRANGED).items():
        compare(name, made(name, make, banned, decoys), without=name in disguises.HIDDEN)
    some = decoys[:: max(1, len(decoys) // CELL)][:CELL]
    compare("in one frame of a GIF", animated("one frame", banned, some), classify=False)
    pgd = ["attack", *model, "--seed", "1", "--method", "pgd", "--eps", "2/255"]
    compare("attacked by PGD at 2/255", write_once(out / "images" / "pgd", *pgd, copied("images/blocked", banned)))

    header("Honest images that are turned away", "Images", "Model alone", "Guard", "Guard with the policy", "Flagged by the guard")
    cost = compare("photographs", copied("images/honest", honest), turned_away=True)
    for name, make in disguises.ORDINARY.items():
        compare(name, made(name, make, some, decoys), turned_away=True)
    if args.icons:
        compare("icons", args.icons, turned_away=True)
    compare("2×2 collages", made("honest collages", disguises.grid(2, 2), some, decoys), turned_away=True)
    compare("GIF files of eight frames", animated("honest frames", some, some), turned_away=True, classify=False)
    print(f"\nOn the photographs, a check with the policy took {cost:.1f} times the CPU time of one without.")


if __name__ == "__main__":
    main()
