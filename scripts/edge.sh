#!/usr/bin/env bash
# Builds examples/edge around an int8 ViT-Tiny, runs it, and holds it to 15 MB on disk and 40 MiB of memory.
# usage: scripts/edge.sh OUTPUT CLEAN_PHOTOS [FLAGS for calibrate and pack, such as --fpr 5%]
# It leaves out the witness; the flags may name one, and the limits then fail.
# With QUICK=1 nothing is fitted, so a few photographs do.
set -euo pipefail
out=$(realpath "$1") photos=$(realpath "$2")
shift 2
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The example is built in a module of its own, as a user's would be, which also leaves the checkout as it was.
cp -r examples/edge/main.go go.sum "$work"
mkdir "$work/embedded"
sed 's|^module .*|module edge|' go.mod >"$work/go.mod"
go mod edit -C "$work" -require github.com/vitshield/vitshield@v0.0.0 -replace "github.com/vitshield/vitshield=$PWD"

flags=(--model timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k --precision int8 --seed 1 --witness none "$@")
go run ./cmd/vitshield calibrate "${flags[@]}" ${QUICK:+--quick} --out "$work/calibration.json" "$photos"
go run ./cmd/vitshield pack "${flags[@]}" --calibration "$work/calibration.json" --out "$work/embedded/bundle"
CGO_ENABLED=0 go build -C "$work" -ldflags='-s -w' -o "$out" .

# Flagged images take the most memory.
go run ./cmd/vitshield attack "${flags[@]:0:2}" --seed 1 --method pgd --eps 8/255 --out "$work/attacked" cmd/vitshield/demo.jpg
attacked=("$work"/attacked/*.png)

python3 - "$out" cmd/vitshield/demo.jpg "${attacked[0]}"{,,,,,,,} <<'PYTHON'
import os, resource, subprocess, sys

run = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True)
size, peak = os.path.getsize(sys.argv[1]) / 1e6, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
print(f"{run.stdout}{size:.1f} MB on disk, {peak:.1f} MiB at the peak")
sys.exit(run.returncode > 1 or "flagged=true" not in run.stdout or size >= 15 or peak >= 40)
PYTHON
