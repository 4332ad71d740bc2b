#!/usr/bin/env bash
# Tables 4, 5 and 8: masking strategy and ratio, and full recovery. ViT-Tiny on Tiny-ImageNet, at the second layer, with one mask.
. "$(dirname "$0")/common.sh"
small_models tiny-imagenet 0.06 0.006 0.02
pick FGSM PGD CW
detectors=()
for setting in masking=random masking=salient masking=non-salient mask-ratio=0.25 mask-ratio=0.75 full-recovery; do
	vitguard " ${setting#*=}" "layer=1,masks=1,$setting"
done
run ablations "${attacks[@]}" "${detectors[@]}" "${data[@]}" --calibration-images 19 --test-images 70
