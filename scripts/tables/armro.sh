#!/usr/bin/env bash
# Figure 4 on a small model: ARMRO and ViTGuard with full recovery, against patches. ViT-Tiny on Tiny-ImageNet.
. "$(dirname "$0")/common.sh"
small_models tiny-imagenet 0.06 0.006 0.02
pick Patch-Fool Attention-Fool
detectors=()
vitguard "" layer=1,masks=1,full-recovery
run armro "${attacks[@]}" "${detectors[@]}" --defence armro:as=ARMRO "${data[@]}" --calibration-images 19 --test-images 70
