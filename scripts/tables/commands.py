"""Time each command on a small and a large input, and print the table of docs/results/speed.md.

usage: commands.py DATA OUT [JOB...]

OUT keeps the inputs, which are made from Imagenette's photographs, and a ten-class ViT-Tiny with its calibration. Any JOB is the
start of the names of rows to run. VITSHIELD names the command. It needs Pillow.
"""

import multiprocessing
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from show import table


class Job(NamedTuple):
    name: str
    arguments: str
    small: str  # the last arguments, of which the very last is the input
    large: str


TINY = "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"
OWN = "--model model --out out"

JOBS = [
    Job("classify", "classify", "1-photo", "100-photos"),
    Job("check", "check", "1-photo", "100-photos"),
    Job("check, int8", "check --precision int8", "1-photo", "100-photos"),
    Job("check, no witness", "check --witness none", "1-photo", "100-photos"),
    Job("check, attacked", "check", "1-attack", "20-attacks"),
    Job("check, strict", "check --preset strict", "1-photo", "20-photos"),
    Job("check, vitguard", "check --preset vitguard", "1-photo", "20-photos"),
    Job("check, patch", "check --preset patch", "1-photo", "20-photos"),
    Job("check, a policy", "check --block revolver", "1-photo", "20-photos"),
    Job("check, a policy's parts", "check --block revolver", "4-cells.jpg", "36-cells.jpg"),
    Job("check, a large JPEG", "check", "3-megapixels.jpg", "48-megapixels.jpg"),
    Job("check, that under a policy", "check --block revolver", "3-megapixels.jpg", "48-megapixels.jpg"),
    Job("check, transparency", "check", "1-megapixel.png", "12-megapixels.png"),
    Job("check, an animation", "check", "5-frames.gif", "100-frames.gif"),
    Job("explain", "explain --out out.png", "1-attack", "48-megapixels.jpg"),
    Job("pack, int8", "pack --precision int8 --out out", "1-photo", "100-photos"),
    Job("Tiny: check a bundle", "check --bundle bundle", "1-photo", "400-photos"),
    Job("Tiny: calibrate", f"calibrate {OWN}", "--fpr 5% 160-photos", "400-photos"),
    Job("Tiny: calibrate, quick", f"calibrate {OWN} --quick", "100-photos", "400-photos"),
    Job("Tiny: calibrate, patch", f"calibrate {OWN} --preset patch", "100-photos", "400-photos"),
    Job("Tiny: attack, PGD", f"attack {OWN} --method pgd", "1-photo", "100-photos"),
    Job("Tiny: attack, PGD on a large file", f"attack {OWN} --method pgd", "3-megapixels.jpg", "12-megapixels.png"),
    Job("Tiny: attack, adaptive", "attack --bundle bundle --out out --method adaptive --eps 2/255", "1-photo", "4-photos"),
    Job("Tiny: eval, PGD", "eval --bundle bundle --out out --attack pgd", "20-photos", "400-photos"),
    Job("Tiny: harden, one epoch", f"harden {OWN} --start {TINY} --fit-of guard.json --epochs 1 --fpr 5%", "300-photos", "600-photos"),
    Job("Tiny: shield fit", f"shield fit {OWN}", "100-photos", "400-photos"),
    Job("Tiny: train head", f"train head --model {TINY} --out out", "100-photos", "600-photos"),
    Job("Tiny: train classifier", f"train classifier {OWN} --epochs 1", "100-photos", "600-photos"),
]


def run(arguments: str) -> tuple[float, float]:
    """The seconds and peak MiB of one command."""
    command = shlex.split(os.environ.get("VITSHIELD", "vitshield")) + shlex.split(arguments)
    with Path("log").open("w") as log:
        start, child = time.perf_counter(), subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"{arguments}: {Path('log').read_text()[-500:]}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def link(name: str, photos: list[Path]) -> None:
    for photo in photos:
        folder = Path(name) / photo.parent.name if len(photos) > 20 else Path(name)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / photo.name).symlink_to(photo)


def collage(photos: list[Path], across: int, cell: tuple[int, int]) -> Image.Image:
    sheet = Image.new("RGB", (across * cell[0], across * cell[1]))
    for i, photo in enumerate(photos[: across * across]):
        sheet.paste(Image.open(photo).resize(cell), (i % across * cell[0], i // across * cell[1]))
    return sheet


def make_pictures(photos: list[Path]) -> None:
    photo = Image.open(photos[0]).convert("RGB")

    def grainy(width: int) -> Image.Image:
        """Without grain, an enlarged photograph would decode far faster than a camera's."""
        size = (width, width * 3 // 4)
        return Image.blend(photo.resize(size), Image.effect_noise(size, 64).convert("RGB"), 0.08)

    grainy(2000).save("3-megapixels.jpg", quality=90)
    grainy(8000).save("48-megapixels.jpg", quality=90)
    for name, width in (("1-megapixel.png", 1152), ("12-megapixels.png", 4000)):
        cut_out = grainy(width)
        cut_out.putalpha(Image.radial_gradient("L").point(lambda radius: 255 * (radius < 200)).resize(cut_out.size))
        cut_out.save(name)
    for across in (2, 6):
        collage(photos, across, (320, 240)).save(f"{across * across}-cells.jpg", quality=90)
    frames = [photo.resize((640, 480)).crop((i, i, 480 + i, 360 + i)) for i in range(100)]
    for count in (5, 100):
        frames[0].save(f"{count}-frames.gif", save_all=True, append_images=frames[1:count])


def make_inputs(data: Path) -> None:
    classes = [sorted(folder.iterdir(), reverse=True) for folder in sorted((data / "imagenette" / "train").iterdir())]
    photos = [photo for row in zip(*classes, strict=False) for photo in row]
    for count in (1, 4, 20, 100, 160, 300, 400, 600):
        link(f"{count}-photo{'s' * (count > 1)}", photos[:count])
    link("training", photos[600:1200])
    link("calibration", photos[1200:1600])
    make_pictures(photos)
    run("attack --method pgd --eps 2/255 --out 1-attack 1-photo")
    run("attack --method pgd --eps 2/255 --out 20-attacks 20-photos")
    run(f"train head --model {TINY} --out model training")
    run("calibrate --model model --out guard.json calibration")
    run("pack --model model --calibration guard.json --out bundle")


def measure(job: Job) -> list[str]:
    row = [job.name]
    for name in (job.small, job.large):
        for old in Path().glob("out*"):
            if old.is_dir():
                shutil.rmtree(old)
            else:
                old.unlink()
        seconds, memory = run(f"{job.arguments} {name}")
        row += [Path(name.split()[-1]).stem.replace("-", " "), f"{seconds:.2f}" if seconds < 10 else f"{seconds:.0f}", f"{memory:.0f}"]
    print(*row, file=sys.stderr)
    return row


def main() -> None:
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    data, out, wanted = Path(sys.argv[1]).resolve(), Path(sys.argv[2]), tuple(sys.argv[3:]) or ("",)
    out.mkdir(parents=True, exist_ok=True)
    os.chdir(out)
    if not Path("bundle").exists():
        # A command's peak memory starts at its parent's, so the large pictures are made elsewhere.
        maker = multiprocessing.Process(target=make_inputs, args=(data,))
        maker.start()
        maker.join()
    rows = [measure(job) for job in JOBS if job.name.startswith(wanted)]
    table("Commands", ["Job", "Small", "Seconds", "MiB", "Large", "Seconds", "MiB"], rows)


if __name__ == "__main__":
    main()
