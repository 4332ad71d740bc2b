#!/usr/bin/env bash
# small.sh cifar-100 or tiny-imagenet: Tables 1, 2 and 9 on ViT-Tiny. small.sh deit: Table 6, DeiT-Tiny on Tiny-ImageNet.
. "$(dirname "$0")/common.sh"
detectors=()
case ${1:?name cifar-100, tiny-imagenet or deit} in
cifar-100)
	set=cifar-100 name=vit backbone=$vit_tiny
	paper_attacks $set 0.03 0.003 0.01
	pick FGSM PGD APGD CW Patch-Fool Attention-Fool
	vitguard "" masks=2
	;;
tiny-imagenet)
	set=tiny-imagenet name=vit backbone=$vit_tiny
	paper_attacks $set 0.06 0.006 0.02
	pick FGSM PGD APGD CW Patch-Fool Attention-Fool
	vitguard "" layer=1,masks=1
	same_mae
	detectors+=(--detector vitguard-i:layer=all,masks=1 --detector vitguard-ii:layer=all,masks=1)
	;;
deit)
	set=tiny-imagenet name=deit backbone=$deit_tiny
	paper_attacks $set 0.06 0.006 0.02
	pick PGD CW Patch-Fool
	vitguard "" masks=1
	;;
esac
small_head $set $name $backbone
run "$1" --model "$models/$set-$name" --at input "${attacks[@]}" "${detectors[@]}" \
	--calibration-images 19 --test-images 70 --calibrate-on "$DATA/$set.zip" "$DATA/$set.zip"
