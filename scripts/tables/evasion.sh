#!/usr/bin/env bash
# The table of docs/results/adaptive.md: evasion.sh NAME MODEL attacks each preset with full knowledge of it.
. "$(dirname "$0")/common.sh"
name=${1:?name the run} model=${2:?name the model} photos=$DATA/photos
guards=$OUT/$name-guards
mkdir -p "$guards"
calibrate() { [ -e "$guards/$1.json" ] || $VITSHIELD calibrate --model "$model" --seed 1 --preset "$1" --out "$guards/$1.json" "${@:2}"; }
calibrate default "$photos/calibration" "$photos/native-calibration"
calibrate strict --fit-of "$guards/default.json" "$photos/calibration" "$photos/native-calibration"
calibrate vitguard "$photos/native-calibration"

for preset in default strict vitguard; do
	attacks=(--attack "adaptive:steps=100,eps=2/255,eps=8/255")
	[ $preset != strict ] || attacks+=(--attack adaptive:variant=cw)
	run "$name-evasion/$preset" --model "$model" --detector "calibrated:file=$guards/$preset.json,as=$preset" "${attacks[@]}" \
		--tries 100 --test-images 60 --recovered-images 0 "$photos/test" "$photos/native-test"
done
