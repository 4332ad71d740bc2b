#!/usr/bin/env bash
# The default preset on CIFAR-10, attacked in the 32-pixel files. DeiT-Tiny, with a fit on 300 training images.
. "$(dirname "$0")/common.sh"
cifar10_deit
paper_attacks cifar10 0.03 0.003 0.01
pick FGSM PGD APGD CW
detectors=(--detector default --detector regrid)
vitguard "" masks=1
run cifar10-default --model "$models/cifar10-deit" --at file "${attacks[@]}" "${detectors[@]}" \
	--fit-images 300 --calibration-images 99 --test-images 100 --calibrate-on "$cifar10" "$cifar10"
