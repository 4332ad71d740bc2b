#!/usr/bin/env bash
# Tables 4, 5 and 8: masking strategy and ratio, and full recovery. ViT-Tiny on Tiny-ImageNet, at the second layer, with one mask.
. "$(dirname "$0")/common.sh"
small_head tiny-imagenet vit $vit_tiny
paper_attacks tiny-imagenet 0.06 0.006 0.02
pick FGSM PGD CW
detectors=()
for setting in masking=random masking=salient masking=non-salient ratio=0.25 ratio=0.75 full; do
	vitguard " ${setting#*=}" "layer=1,masks=1,$setting"
done
run ablations --model "$models/tiny-imagenet-vit" --at input "${attacks[@]}" "${detectors[@]}" \
	--calibration-images 19 --test-images 70 --calibrate-on "$DATA/tiny-imagenet.zip" "$DATA/tiny-imagenet.zip"
