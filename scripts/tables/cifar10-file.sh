#!/usr/bin/env bash
# ViT-B/16 on CIFAR-10, with the attacks made on the 32-pixel files.
. "$(dirname "$0")/common.sh"
cifar10_models
pick FGSM PGD
detectors=()
vitguard "" masks=2
run cifar10-file --model "$models/cifar10-vitb" --at file "${attacks[@]}" "${detectors[@]}" --detector regrid \
	--calibration-images 19 --test-images 60 --calibrate-on "$cifar10" "$cifar10"
