#!/usr/bin/env bash
# Tables 1, 2, 3 and 9 and the layer sweep: ViT-B/16 on CIFAR-10, at the paper's protocol.
. "$(dirname "$0")/common.sh"
cifar10_models
data=(--model "$models/cifar10-vitb" --at input --calibrate-on "$cifar10" "$cifar10")

pick "${all_attacks[@]}"
detectors=()
vitguard "" masks=2
run cifar10 "${data[@]}" "${attacks[@]}" "${detectors[@]}" --calibration-images 99 --test-images 100 \
	--detector reconstruction:as=RL --detector divergence:t=10,as=PD10 --detector divergence:t=40,as=PD40 \
	--detector regrid --detector vitguard-i:layer=all --detector vitguard-ii:layer=all

# An AUC needs no threshold, so the rivals get the fewest calibration images that a run takes.
detectors=()
rivals
run cifar10-rivals "${data[@]}" "${attacks[@]}" "${detectors[@]}" --calibration-images 19 --test-images 100

# Against patches the paper repaints the whole image, and compares with ARMRO.
pick Patch-Fool Attention-Fool
detectors=()
vitguard "" full-recovery,masks=1
run cifar10-patches "${data[@]}" "${attacks[@]}" "${detectors[@]}" --calibration-images 99 --test-images 45 --defence armro:as=ARMRO

# The paper's choice of layer, by detector I's AUC under FGSM, made on training images. It needs no threshold.
pick FGSM
run cifar10-layer --model "$models/cifar10-vitb" --at input "${attacks[@]}" --detector vitguard-i:layer=all \
	--fpr 50% --calibration-images 1 --test-images 60 "$cifar10/data_batch_1.bin"
