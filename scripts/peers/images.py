"""Time package pixels against Pillow, from a file to 224 by 224 pixels.

    go test -c -o pixels.test ./pixels && python scripts/peers/images.py ./pixels.test PHOTOS

PHOTOS is a folder of JPEG photographs, some of them 500 by 375. They are tiled, at their own size, into the large files.
"""

import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageOps

ROUNDS = 3


def write_files(photos: Path, folder: Path) -> None:
    tiles = [image for path in sorted(photos.rglob("*.[jJ][pP]*[gG]")) if (image := Image.open(path)).size == (500, 375)]
    large = Image.new("RGB", (4000, 3000))
    for i, tile in zip(range(64), itertools.cycle(tiles)):
        large.paste(tile, (i % 8 * 500, i // 8 * 375))
    turned = Image.Exif()
    turned[274] = 6
    tiles[0].save(folder / "small.jpg", quality=90)
    tiles[0].save(folder / "small-progressive.jpg", quality=90, progressive=True)
    tiles[0].save(folder / "small.png")
    large.save(folder / "large.jpg", quality=90)
    large.save(folder / "large-progressive.jpg", quality=90, progressive=True)
    large.save(folder / "large-restarts.jpg", quality=90, restart_marker_rows=1)
    large.save(folder / "large-turned.jpg", quality=90, exif=turned)


def time_pillow(path: Path) -> float:
    times: list[float] = []
    while sum(times) < 0.3 or len(times) < 3:
        start = time.perf_counter()
        with Image.open(path) as image:
            ImageOps.exif_transpose(image, in_place=True)
            image.resize((224, 224), Image.Resampling.BILINEAR)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def time_go(binary: str, path: Path, cores: int) -> float:
    command = [binary, "-test.run=^$", "-test.bench=BenchmarkFile", "-test.benchtime=300ms", f"-test.cpu={cores}"]
    out = subprocess.run(command, env=os.environ | {"IMAGE_FILE": str(path)}, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"([\d.]+) median-ms", out)[0])


def main() -> None:
    binary, photos = sys.argv[1:]
    print("| file | kB | Pillow, ms | one core, ms | two cores, ms |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(photos), Path(folder))
        for path in sorted(Path(folder).iterdir()):
            rounds = [(time_pillow(path), time_go(binary, path, 1), time_go(binary, path, 2)) for _ in range(ROUNDS)]
            best = " | ".join(f"{min(times):.3g}" for times in zip(*rounds, strict=True))
            print(f"| {path.name} | {path.stat().st_size // 1000} | {best} |", flush=True)


if __name__ == "__main__":
    main()
