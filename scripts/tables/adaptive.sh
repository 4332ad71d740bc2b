#!/usr/bin/env bash
# Figure 11: the paper's adaptive attack, with each beta alone against its own detector. ViT-Tiny on Tiny-ImageNet, second layer, one mask.
. "$(dirname "$0")/common.sh"
small_models tiny-imagenet 0.06 0.006 0.02
paper="adaptive:variant=cw,step=0.02,steps=15,images=18,successes=0"
attacks=(--attack "$paper,beta-attention=0,beta-cls=0,as=plain")
for beta in 1e-5 1e-3 1e-1 1e1 1e3; do
	attacks+=(--attack "$paper,beta-attention=$beta,beta-cls=0,against=VG-I,as=attention $beta"
		--attack "$paper,beta-attention=0,beta-cls=$beta,against=VG-II,as=CLS $beta")
done
detectors=()
vitguard "" layer=1,masks=1
run adaptive "${attacks[@]}" "${detectors[@]}" "${data[@]}" --calibration-images 19 --test-images 70
