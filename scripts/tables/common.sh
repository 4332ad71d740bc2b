# Shared by the scripts that remake the tables of docs/results. They resume where they stopped, and share their work.
#   DATA       the folder of data sets (see docs/results/vitguard.md)
#   OUT        where models, work and reports go
#   VITSHIELD  the command, with any global flags
set -euo pipefail
: "${DATA:?name the folder of data sets}" "${OUT:=tables}" "${VITSHIELD:=vitshield}"
here=$(dirname "${BASH_SOURCE[0]}")
models=$OUT/models
mkdir -p "$models"

vit_b=google/vit-base-patch16-224-in21k
vit_tiny=timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k
deit_tiny=timm/deit_tiny_patch16_224.fb_in1k
cifar10=$DATA/cifar-10-batches-bin

# train KIND NAME ARGS... trains a model once.
train() { [ -e "$models/$2" ] || $VITSHIELD train "$1" --out "$models/$2" "${@:3}"; }

# unpack NAME unpacks a zipped data set once, so that its training part can be named alone.
unpack() { [ -e "$OUT/data/$1" ] || { python3 -m zipfile -e "$DATA/$1.zip" "$OUT/data/$1.tmp" && mv "$OUT/data/$1.tmp" "$OUT/data/$1"; }; }

# run NAME ARGS... writes one report, from 30 successes an attack.
run() {
	$VITSHIELD eval --out "$OUT/$1" --work "$OUT/work" --successes 30 --tries 1 --harmless-images 0 --timed-images 0 --defence none "${@:2}"
}

# paper_attacks SET EPS STEP CW_RATE fills the map "attack" with the paper's Table 7. SET names the surrogate.
# SGM takes DeiT-Tiny as well: from the paper's ResNet-18 it fools ViT-B on only 3 CIFAR-10 images in 100.
declare -A attack
paper_attacks() {
	local transfer="eps=$2,steps=50,step=$3/5,surrogate=$models/$1-deit"
	attack=(
		[FGSM]="fgsm:eps=$2"
		[PGD]="pgd:eps=$2,steps=10,step=$3"
		[APGD]="apgd:eps=$2,steps=10"
		[CW]="cw:confidence=50,steps=30,step=$4"
		[SGM]="sgm:eps=$2,steps=10,step=$3,surrogate=$models/$1-deit"
		[SE]="se:$transfer"
		[TR]="tr:$transfer,modules=$models/$1-tr.safetensors"
		[Patch-Fool]="patch-fool:step=0.05,steps=60,stop-early"
		[Attention-Fool]="attention-fool:steps=60,stop-early"
	)
}
all_attacks=(FGSM PGD APGD CW SGM SE TR Patch-Fool Attention-Fool)

# pick NAME... fills the array "attacks" with the flags for those attacks.
pick() {
	attacks=()
	for name; do attacks+=(--attack "${attack[$name]},as=$name"); done
}

# vitguard SUFFIX SETTINGS adds to the array "detectors" the joint detector and both its halves, which share their passes.
vitguard() {
	detectors+=(--detector "vitguard:$2,as=joint$1" --detector "vitguard-i:$2,as=VG-I$1" --detector "vitguard-ii:$2,as=VG-II$1")
}

# same_mae adds the detectors of Table 3, which read ViTGuard's reconstruction under one mask.
same_mae() {
	detectors+=(--detector reconstruction:masks=1,as=RL --detector divergence:masks=1,t=10,as=PD10 --detector divergence:masks=1,t=40,as=PD40)
}

# The rivals that learn take 60 training images, and learn from FGSM and PGD together.
rivals() {
	detectors+=(--fit-images 60 --fit-attack "${attack[FGSM]}" --fit-attack "${attack[PGD]},images=12"
		--detector kdbu:as=KD+BU --detector lid:as=LID --detector squeezing:as=FS --detector mscn:as=MSCN
		--detector dae:as=DAE --detector gan:as=GAN)
}

cifar10_deit() { train head cifar10-deit --model $deit_tiny --share 20% --holdout 4% "$cifar10/data_batch_1.bin"; }

# cifar10_models trains the classifier of the paper's Tables 1, 2 and 9, and the surrogate of its transfer attacks.
cifar10_models() {
	train head cifar10-vitb --model $vit_b --share 12% --holdout 1% "$cifar10/data_batch_1.bin"
	cifar10_deit
	train tr cifar10-tr.safetensors --surrogate "$models/cifar10-deit" "$(cifar10_part 400)"
	paper_attacks cifar10 0.03 0.003 0.01
}

# cifar10_part N prints the name of a file that holds CIFAR-10's first N training images.
cifar10_part() {
	mkdir -p "$OUT/data"
	head -c $((3073 * $1)) "$cifar10/data_batch_1.bin" >"$OUT/data/data_batch_$1.bin"
	echo "$OUT/data/data_batch_$1.bin"
}

# small_models SET EPS STEP CW_RATE fits ViT-Tiny, and DeiT-Tiny as its surrogate, on half of a zipped data set's training images.
# It fills the array "data" with the flags that name ViT-Tiny and the images.
small_models() {
	local training=$OUT/data/$1/train sample=$OUT/data/$1-sample class files
	unpack "$1"
	train head "$1-vit" --model $vit_tiny --share 50% --holdout 2% "$training"
	train head "$1-deit" --model $deit_tiny --share 50% --holdout 2% "$training"
	# Token Refinement's modules learn from two images of each class.
	for class in "$training"/*/; do
		files=("$class"*)
		mkdir -p "$sample/$(basename "$class")"
		cp -r "${files[@]:0:2}" "$sample/$(basename "$class")"
	done
	train tr "$1-tr.safetensors" --surrogate "$models/$1-deit" "$sample"
	paper_attacks "$@"
	data=(--model "$models/$1-vit" --at input --calibration-images 99 --test-images 100 --calibrate-on "$DATA/$1.zip" "$DATA/$1.zip")
}
