#!/usr/bin/env bash
# Remakes the tables and plots of docs/neuroshield.md: scripts/neuroshield.sh [STAGE...]. Without a stage it runs them all.
# Each result is a file under OUT, and a step whose result is there is skipped.
#   DATA       the folder with photos/calibration, photos/test and cifar-10-batches-bin (an absolute path)
#   OUT        where the work and the results go
#   VITSHIELD  the command, with any global flags
#   CIFAR      a ViT-B with a CIFAR-10 head; one is trained if there is none
set -euo pipefail
: "${DATA:?name the folder of data sets}" "${OUT:=neuroshield-tables}" "${VITSHIELD:=vitshield}" "${CIFAR:=cifar/model}"
mkdir -p "$OUT"/{base,small,tiny,cifar}
cd "$OUT"

declare -A models=(
	[base]=google/vit-base-patch16-224
	[small]=timm/vit_small_patch16_224.augreg_in21k_ft_in1k
	[tiny]=timm/deit_tiny_patch16_224.fb_in1k
	[cifar]=$CIFAR
)
pgd=(--method pgd --eps 1/255)
igo=(--method igo --optimizer adam --step 0.002 --steps 30)

# subset NAME FOLDER CONDITION copies the images whose rows of labels.csv meet an awk condition, in which n counts from 1.
subset() {
	[ -d "$1" ] && return
	mkdir -p "$1"
	awk -F, "{ n = NR - 1 } n == 0 || $3" "$2/labels.csv" >"$1/labels.csv"
	tail -n +2 "$1/labels.csv" | while IFS=, read -r file _; do cp "$2/$file" "$1/"; done
}

# once MODEL/NAME ARGS... runs the command on that model, with its output in MODEL/NAME.jsonl.
once() {
	[ -e "$1.jsonl" ] && return
	rm -rf "$1"
	$VITSHIELD "${@:2}" --model "${model:-${models[${1%%/*}]}}" --seed 1 --json >"$1.tmp"
	mv "$1.tmp" "$1.jsonl"
}

attack() { once "$1" attack --at input --out "$@"; }
compare() { once "$1" shield compare "${@:2}"; }

# sweep MODEL/NAME ARGS... fits on 50 of 90 calibration pairs, and chooses on the other 40.
sweep() {
	local m=${1%%/*}
	attack "$m/fit-pgd" "${pgd[@]}" fit
	attack "$m/choose-pgd" "${pgd[@]}" choose
	once "$1" shield sweep --out "$@" --adversarial "$m/fit-pgd" --adversarial "$m/choose-pgd" fit choose
}

# paper MODEL fits the paper's shield on 50 pairs.
paper() {
	attack "$1/fit-pgd" "${pgd[@]}" fit
	once "$1/paper.shield" shield fit --out "$1/paper.shield" --hold-out 0 --adversarial "$1/fit-pgd" fit
}

# attribution MODEL fits a shield by attribution: ViT-B's from a sweep, and the others' at the setting that did best on ViT-S.
attribution() {
	if [ "$1" = base ]; then
		sweep base/sweep --rule attribution --layers 0-3 --percent 3 --percents 2,4,6 --alphas 0.1 --pair-counts 50 --depths 2 --max-loss 2.5
		cp base/sweep/best.shield base/attribution.shield
	else
		attack "$1/fit-pgd" "${pgd[@]}" fit
		once "$1/attribution.shield" shield fit --out "$1/attribution.shield" --rule attribution --layers 0-3 --percent 3 \
			--hold-out 0 --adversarial "$1/fit-pgd" fit
	fi
}

subset fit "$DATA/photos/calibration" 'n <= 50'
subset choose "$DATA/photos/calibration" 'n > 50 && n <= 90'
for n in 100 50 20 8; do subset test$n "$DATA/photos/test" "n <= $n"; done

stage_pgd() {
	paper base
	attack base/pgd "${pgd[@]}" test100
	compare base/table-pgd --with base/paper.shield --random --jpeg 50 test100 base/pgd
}

stage_igo() {
	paper base
	mkdir -p base/igo
	for part in 0 1 2 3 4; do # in parts, so that a run that is stopped loses little
		subset part$part test100 "int((n - 1) / 20) == $part"
		attack base/igo/$part "${igo[@]}" part$part
	done
	attribution base
	compare base/table-igo --with base/paper.shield --with base/attribution.shield --random --jpeg 50 base/igo
}

stage_attribution() {
	stage_pgd
	attribution base
	compare base/table-attribution --with base/attribution.shield --random test100 base/pgd
}

stage_sweep() { sweep small/sweep --percents 0.25,1 --alphas 0.3,0.5 --depths 1,3,6,9; }

stage_table() {
	for m in tiny small base; do
		paper $m
		attribution $m
		attack $m/fgsm --method fgsm --eps 1/255 test50
		attack $m/pgd20 "${pgd[@]}" --steps 20 test20
		attack $m/pgd100 "${pgd[@]}" --steps 100 test8
		sets=("$m/fgsm" "$m/pgd20" "$m/pgd100")
		if [ $m != base ]; then
			attack $m/pgd "${pgd[@]}" test50
			attack $m/igo "${igo[@]}" test20
			sets+=(test50 "$m/pgd" "$m/igo")
		fi
		compare $m/table --with $m/paper.shield --with $m/attribution.shield "${sets[@]}"
	done
}

stage_stronger() {
	paper base
	attack base/pgd8 --method pgd --eps 8/255 test20
	attack base/informed "${pgd[@]}" --shield base/paper.shield test20
	attribution base
	attack base/informed-attribution "${pgd[@]}" --shield base/attribution.shield test20
	compare base/table-pgd8 --with base/paper.shield --with base/attribution.shield --random --jpeg 50 base/pgd8
}

stage_analysis() { once base/analysis shield analyze --out base/analysis --pairs 4 "${igo[@]}" --step 0.005 fit; }

stage_classes() {
	local ten='$2 ~ /^(442|547|603|661|698|734|874|879|922|985)\r?$/' # the commonest among the calibration images
	paper small
	subset ten-classes "$DATA/photos/calibration" "$ten"
	once small/ten.shield shield fit --out small/ten.shield --hold-out 0 ten-classes
	attack small/pgd "${pgd[@]}" test50
	subset other-classes test50 "!($ten)"
	subset small/other-classes small/pgd "!($ten)"
	compare small/table-classes --with small/ten.shield --with small/paper.shield other-classes small/other-classes
}

stage_cifar() {
	local data=$DATA/cifar-10-batches-bin
	[ -e "$CIFAR" ] || $VITSHIELD train head --model google/vit-base-patch16-224-in21k --share 25% --out "$CIFAR" "$data"
	head -c $((20 * 3073)) "$data/test_batch.bin" >cifar/test_batch.bin
	once cifar/paper.shield shield fit --out cifar/paper.shield --pairs 20 --hold-out 0 "$data/data_batch_1.bin"
	attack cifar/pgd "${pgd[@]}" cifar/test_batch.bin
	compare cifar/table --with cifar/paper.shield --random --jpeg 50 cifar/test_batch.bin cifar/pgd
}

stage_rivals() {
	paper tiny
	once tiny/tuned train classifier --out tiny/tuned --keep-classes --eps 1/255 --epochs 4 fit choose
	attack tiny/pgd "${pgd[@]}" test50
	attack tiny/igo "${igo[@]}" test20
	compare tiny/table-rivals --with tiny/paper.shield --random --jpeg 50 --rival tiny/tuned --smoothing 0.12 --draws 20 test50 tiny/pgd tiny/igo
	model=tiny/tuned attack tiny/tuned-informed "${pgd[@]}" test20
}

stage_certify() { once small/certify shield certify --precision int8 test20; }

(($#)) || set -- pgd attribution igo table stronger sweep analysis classes cifar rivals certify
for stage; do "stage_$stage"; done
