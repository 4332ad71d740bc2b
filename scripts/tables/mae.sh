#!/usr/bin/env bash
# Figure 7: the stock MAE, and one epoch of fine-tuning on 10 and 30% of 500 training images. DeiT-Tiny on CIFAR-10, one mask.
. "$(dirname "$0")/common.sh"
cifar10_models
detectors=()
vitguard " stock" masks=1
for share in 10 30; do
	train mae cifar10-mae-$share --epochs 1 --batch 8 --share $share% --holdout 2% "$(cifar10_part 510)"
	vitguard " $share%" "masks=1,mae=$models/cifar10-mae-$share"
done
pick FGSM PGD CW
# The calibration images come from the test part here, since the autoencoders have seen some of the training part.
run mae --model "$models/cifar10-deit" --at input "${attacks[@]}" "${detectors[@]}" \
	--calibration-images 19 --test-images 45 "$cifar10/test_batch.bin"
