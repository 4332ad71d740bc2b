#!/usr/bin/env bash
# small.sh cifar-100 or tiny-imagenet: Tables 1, 2, 3 and 9 on ViT-Tiny. small.sh deit: Table 6, DeiT-Tiny on Tiny-ImageNet.
. "$(dirname "$0")/common.sh"
detectors=()
case ${1:?name cifar-100, tiny-imagenet or deit} in
cifar-100)
	small_models cifar-100 0.03 0.003 0.01
	pick FGSM PGD APGD CW Patch-Fool Attention-Fool
	vitguard "" masks=2
	data+=(--calibration-images 19 --test-images 70)
	;;
tiny-imagenet)
	small_models tiny-imagenet 0.06 0.006 0.02
	pick "${all_attacks[@]}"
	vitguard "" layer=1,masks=1
	rivals
	same_mae
	detectors+=(--detector vitguard-i:layer=all,masks=1 --detector vitguard-ii:layer=all,masks=1)
	;;
deit)
	small_models tiny-imagenet 0.06 0.006 0.02
	attack[SGM]=${attack[SGM]%deit}vit data[1]=${data[1]%vit}deit # the two models change places
	pick PGD CW SGM Patch-Fool
	vitguard "" masks=1
	;;
esac
run "$1" "${attacks[@]}" "${detectors[@]}" "${data[@]}"
