#!/usr/bin/env bash
# The tables of docs/results/harden.md: harden.sh [STAGE...]. Without a stage it runs them all.
. "$(dirname "$0")/common.sh"
run=$OUT/harden python=${PYTHON:-python3} protection=${PROTECTION:-go run $here/protection}
training=$(realpath "$DATA/imagenette/train") val=$(realpath "$DATA/imagenette/val") model=$models/imagenette-small
blocked=(n03000684 n03425413 n03394916) # chain saws, gas pumps and French horns

# link SOURCE FIRST COUNT NAME links some photographs of each class into a folder of the run.
link() {
	local class files
	for class in "$1"/*/; do
		files=("$class"*)
		mkdir -p "$run/$4/$(basename "$class")"
		ln -sf "${files[@]:$2:$3}" "$run/$4/$(basename "$class")"
	done
}

# once FILE COMMAND... keeps a command's output, unless it is there already. Status 1 only says that an image was flagged.
once() {
	[ -e "$run/$1" ] && return
	"${@:2}" >"$run/$1.tmp" || [ $? = 1 -a -s "$run/$1.tmp" ]
	mv "$run/$1.tmp" "$run/$1"
}

link "$training" 0 60 first
link "$training" 60 45 next
link "$val" 0 12 attacked

stage_guards() {
	train head imagenette-small --seed 1 --model timm/vit_small_patch16_224.augreg_in21k_ft_in1k "$run/first"
	[ -e "$run/default.json" ] || $VITSHIELD calibrate --seed 1 --model "$model" --out "$run/default.json" "$run/next"
}

stage_harden() {
	once all.json $VITSHIELD harden --json --model "$model" --fit-of "$run/default.json" --epochs 18 --out "$run/all" "$training"
	for class in "${blocked[@]}"; do
		once "$class.json" $VITSHIELD harden --json --bundle "$run/all" --block "$class" --out "$run/$class" "$training"
	done
}

stage_clean() {
	for name in all "${blocked[0]}"; do once "clean-$name.jsonl" $VITSHIELD check --json --seed 1 --bundle "$run/$name" "$val"; done
	once clean-default.jsonl $VITSHIELD check --json --seed 1 --model "$model" --calibration "$run/default.json" "$val"
}

stage_witness() {
	for levels in 2 4; do once "witness-$levels.json" $protection "$run/all" "$levels/255" 100 "$run/work" "$run/attacked"; done
	link "$val" 0 35 more
	for class in "${blocked[@]}"; do
		once "witness-$class.json" $protection "$run/$class" 2/255 100 "$run/work" "$run/more/$class"
	done
}

# whole BUNDLE NAME LEVELS MOST attacks the whole guard, on some photographs whose witness gave way at 1% false alarms.
whole() {
	local paths
	mapfile -t -n "$4" paths < <($python -c 'import json, sys
r = json.load(sys.stdin)
print(*(p for p, s in r["lowest"].items() if s <= r["protection"]["protected"][0]["limit"]), sep="\n")' <"$run/witness-$2.json")
	once "whole-$2.jsonl" $VITSHIELD attack --json --seed 1 --bundle "$run/$1" --method adaptive --eps "$3/255" \
		--steps 100 --targets 2 --restarts 0 --tries 10 --out "$run/whole-$2" "${paths[@]}"
}

stage_whole() {
	whole all 2 2 12
	whole all 4 4 12
	whole "${blocked[0]}" "${blocked[0]}" 2 35
}

# Attacks that ignore the guard, against the default guard and the hardened one.
stage_ordinary() {
	local cell
	link "$val" 20 3 plain
	for cell in "pgd --eps 1/255" "pgd --eps 4/255 --jpeg 75" "fgsm --eps 8/255" "deepfool"; do
		local name=plain-${cell//[^a-z0-9]/}
		once "$name.jsonl" $VITSHIELD attack --json --seed 1 --model "$model" --method $cell --out "$run/$name" "$run/plain"
		once "$name-all.jsonl" $VITSHIELD check --json --seed 1 --bundle "$run/all" "$run/$name"
		once "$name-default.jsonl" $VITSHIELD check --json --seed 1 --model "$model" --calibration "$run/default.json" "$run/$name"
	done
}

stage_budgets() {
	link "$val" 0 2 few
	for levels in 8 16; do once "witness-$levels.json" $protection "$run/all" "$levels/255" 100 "$run/work" "$run/few"; done
}

stage_outside() {
	for levels in 2 4; do once "outside-$levels.jsonl" $python "$here/witness.py" "$run/all" "$run/witness-$levels.json" 5; done
}

(($#)) || set -- guards harden clean witness whole ordinary budgets outside
for stage; do "stage_$stage"; done
