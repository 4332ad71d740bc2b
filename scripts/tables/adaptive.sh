#!/usr/bin/env bash
# Section 5.7: the paper's adaptive attack over its betas. ViT-Tiny on Tiny-ImageNet, second layer, one mask.
. "$(dirname "$0")/common.sh"
small_head tiny-imagenet vit $vit_tiny
paper="adaptive:variant=cw,step=0.02,steps=15,images=18,successes=0,tries=10"
attacks=()
for beta in 0 1e-3 1; do
	attacks+=(--attack "$paper,beta-attention=$beta,beta-cls=$beta,as=CW with β = $beta")
done
detectors=()
vitguard "" layer=1,masks=1
run adaptive --model "$models/tiny-imagenet-vit" --at input "${attacks[@]}" "${detectors[@]}" \
	--calibration-images 19 --test-images 70 --calibrate-on "$DATA/tiny-imagenet.zip" "$DATA/tiny-imagenet.zip"
