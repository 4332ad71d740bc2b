#!/usr/bin/env bash
# The grid of docs/detection.md: grid.sh NAME MODEL [PART...] fits the default preset to a model on the calibration photographs, and
# attacks the test photographs. The parts are those of "cells" below; grid.py prints the table.
. "$(dirname "$0")/common.sh"
name=${1:?name the run} model=${2:?name the model} photos=$DATA/photos
shift 2
declare -A cells=(
	[pgd]="pgd:eps=1/255,eps=2/255,eps=8/255,eps=16/255 fgsm:eps=4/255,eps=8/255"
	[input]="pgd:eps=1/255,eps=2/255,eps=8/255,eps=16/255"
	[variants]="apgd:steps=10,eps=4/255,eps=8/255 $(echo {mifgsm,difgsm,tifgsm}:eps=4/255,eps=8/255)"
	[transfer]="sgm:eps=16/255,images=250 se:eps=16/255,images=250 tr:eps=16/255,images=250,modules=$models/imagenet-tr.safetensors"
	[minimal]="cw deepfool"
	[first-patch]="patch-fool:stop-early attention-fool:stop-early"
	[patch]="patch-fool attention-fool"
	[igo]="igo:steps=200"
	[square]="square:steps=1000,eps=4/255,eps=8/255"
)
[ $# -gt 0 ] || set -- "${!cells[@]}"

fits=$OUT/$name-fits
if [ ! -e "$fits" ]; then
	mkdir -p "$fits.tmp"
	go run "$here/families" "$model" "$fits.tmp" "$photos/calibration" "$photos/native-calibration"
	mv "$fits.tmp" "$fits"
fi
detectors=()
for file in "$fits"/*.json; do detectors+=(--detector "calibrated:file=$file,as=$(basename "$file" .json)"); done

for part; do
	attacks=()
	for spec in ${cells[$part]}; do attacks+=(--attack "$spec"); done
	case $part in
	input) attacks+=(--at input) ;;
	pgd) attacks+=(--harmless-images "${HARMLESS:-100}") ;;
	transfer) train tr imagenet-tr.safetensors "$photos/native-calibration" ;;
	esac
	run "$name/$part" --model "$model" "${detectors[@]}" --test-images 400 --recovered-images 10 "${attacks[@]}" \
		${SUCCESSES:+--successes $SUCCESSES} "$photos/test" "$photos/native-test"
done
