"""Time vitshield beside its peers: same weights, same image files, from outside the process, taking turns.

usage: race.py classify|check|pgd VITSHIELD_BINARY --photos DIR [--rounds N] [--skip WORD ...] [--json]
Set-up, once: pip install -r requirements.txt && python peer.py export DIR
It reads peak memory from /proc, so it needs Linux.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
WARM_BELOW_MS = 500  # an answer that takes longer gains nothing from warm caches and threads
PEERS = {
    "classify": [("classify", e) for e in "torch-bf16 onnxruntime-f32 onnxruntime-int8 openvino-f32 openvino-bf16 openvino-int8".split()],
    "check": [("vitguard", "torch-f32"), ("vitguard", "torch-bf16")],
    "pgd": [("pgd", "torch-f32"), ("pgd", "torch-bf16")],
}


def own_commands(job: str, scratch: str) -> dict[str, list[str]]:
    if job == "classify":
        return {f"vitshield {p}": ["classify", "--precision", p] for p in ("f32", "bf16", "int8")}
    if job == "check":
        return {f"vitshield {g} {p}": ["check", "--preset", g, "--precision", p] for g in ("vitguard", "default") for p in ("auto", "int8")}
    attack = ["attack", "--method", "pgd", "--eps", "8/255", "--steps", "10", "--at", "input"]
    return {f"vitshield {p}": [*attack, "--precision", p, "--out", f"{scratch}/{p}"] for p in ("f32", "auto")}


class Runner:
    def __init__(self, command: list[str], first: Path) -> None:
        # Older OpenBLAS settings slow a current numpy.
        env = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
        start = time.perf_counter()
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env=env
        )
        self.ask(first)
        self.cold = time.perf_counter() - start
        self.times: list[float] = []
        self.labels: list[int] = []

    def ask(self, photo: Path) -> int:
        assert self.process.stdin and self.process.stdout
        print(photo, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())["label"]

    def sample(self, warm: Path, photo: Path) -> None:
        time.sleep(0.15)  # lets the previous runner's threads stop spinning
        if min(self.times, default=0) < WARM_BELOW_MS:
            self.ask(warm)
        start = time.perf_counter()
        self.labels.append(self.ask(photo))
        self.times.append(1000 * (time.perf_counter() - start))

    def finish(self) -> dict[str, Any]:
        peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) / 1024
        self.process.communicate()
        return {
            "median_ms": statistics.median(self.times),
            "mean_ms": statistics.mean(self.times),
            "min_ms": min(self.times),
            "cold_s": self.cold,
            "peak_mib": peak,
            "labels": self.labels,
        }


def rival(job: str, name: str, results: dict[str, dict[str, Any]]) -> str:
    """The fastest peer at the precision of one of our runners; for check, the fastest of all."""
    if not name.startswith("vitshield"):
        return ""
    precision = "" if job == "check" or name.endswith("auto") else name.split()[-1]
    peers = [n for n in results if not n.startswith("vitshield") and n.endswith(precision)]
    return min(peers, key=lambda n: results[n]["median_ms"], default="")


def print_table(job: str, results: dict[str, dict[str, Any]]) -> None:
    columns = {"median_ms": ".1f", "mean_ms": ".1f", "min_ms": ".1f", "cold_s": ".2f", "peak_mib": ".0f"}
    print("| runner | median ms | mean ms | min ms | first answer s | peak MiB | times faster: median, mean | than |")
    print("|---" * 8 + "|")
    for name, result in results.items():
        peer = rival(job, name, results)
        ratios = [f"{results[peer][key] / result[key]:.2f}" for key in ("median_ms", "mean_ms") if peer]
        cells = [format(result[key], form) for key, form in columns.items()]
        print("|", " | ".join([name, *cells, ", ".join(ratios), peer]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=PEERS)
    parser.add_argument("binary")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--photos", type=Path, required=True, help="any folder of photographs; they are reused if there are few")
    parser.add_argument("--skip", nargs="+", default=[], metavar="WORD", help="leave out the runners with such a word in their names")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    photos = sorted(p.resolve() for p in args.photos.iterdir() if p.suffix.lower() in (".jpg", ".jpeg", ".png", ".webp"))
    if not photos:
        parser.error(f"no JPEG, PNG or WebP files in {args.photos}")
    with tempfile.TemporaryDirectory() as scratch:
        commands = {f"{job} {engine}": [sys.executable, str(HERE / "peer.py"), job, engine] for job, engine in PEERS[args.job]}
        commands |= {name: [args.binary, *flags, "--json", "-"] for name, flags in own_commands(args.job, scratch).items()}
        runners = {}
        for name, command in commands.items():
            if any(word in name for word in args.skip):
                continue
            try:
                runners[name] = Runner(command, photos[0])
            except (ValueError, KeyError, BrokenPipeError):
                print("no answer from:", *command, file=sys.stderr)
        for i in range(args.rounds):
            for runner in runners.values():
                runner.sample(photos[(2 * i + 1) % len(photos)], photos[(2 * i + 2) % len(photos)])
        results = {name: runner.finish() for name, runner in runners.items()}
    if args.json:
        print(json.dumps(results))
        return
    print_table(args.job, results)


if __name__ == "__main__":
    main()
