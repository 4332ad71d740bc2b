#!/usr/bin/env bash
# ViT-B/16 on CIFAR-10, with the attacks made on the 32-pixel files. The default preset is fitted on 300 training images.
. "$(dirname "$0")/common.sh"
cifar10_models
pick FGSM PGD APGD CW
detectors=(--detector default --detector regrid)
vitguard "" masks=2
run cifar10-file --model "$models/cifar10-vitb" --at file "${attacks[@]}" "${detectors[@]}" \
	--fit-images 300 --calibration-images 99 --test-images 100 --calibrate-on "$cifar10" "$cifar10"
