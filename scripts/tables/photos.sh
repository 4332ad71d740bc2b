#!/usr/bin/env bash
# The same detectors on photographs at their own sizes, with the attacks made on the files. ViT-Tiny.
. "$(dirname "$0")/common.sh"
declare -A attack=(
	[FGSM]=fgsm:eps=8/255 [PGD]=pgd:eps=8/255 [PGD-2]=pgd:eps=2/255 [CW]=cw:steps=30
	[Patch-Fool]=patch-fool:steps=60,stop-early
)
pick FGSM PGD PGD-2 CW Patch-Fool
detectors=(--detector regrid)
vitguard "" masks=2
rivals
run photos --model $vit_tiny "${attacks[@]}" "${detectors[@]}" --calibration-images 39 --test-images 50 \
	--calibrate-on "$DATA/photos/native-calibration" "$DATA/photos/native-test"
