#!/usr/bin/env bash
# Remakes the tables and plots of docs/results/neuroshield.md: scripts/neuroshield.sh [STAGE...]. Without a stage it runs them all.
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
# IGO stops by the paper's rule, which takes Adam 100 to 200 steps.
igo=(--method igo --optimizer adam --step 0.002 --steps 400)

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
	$VITSHIELD --seed 1 --json "${@:2}" --model "${models[${1%%/*}]}" >"$1.tmp"
	mv "$1.tmp" "$1.jsonl"
}

# attack MODEL/NAME ARGS... FOLDER attacks those of the folder's images that aren't in MODEL/NAME yet.
attack() {
	local out=$1 todo=() file
	mkdir -p "$out"
	gather "$out"
	for file in "${!#}"/*.png; do [ -e "$out/${file##*/}" ] || todo+=("$file"); done
	((${#todo[@]})) || return 0
	$VITSHIELD --seed 1 --json attack --model "${model:-${models[${1%%/*}]}}" --at input --out "$out.new" "${@:2:$#-2}" "${todo[@]}" >>"$out.jsonl"
	gather "$out"
}

# gather FOLDER moves in what the last attack wrote, even if it was interrupted.
gather() {
	[ -e "$1/labels.csv" ] || echo file,label >"$1/labels.csv"
	[ -d "$1.new" ] || return 0
	tail -n +2 "$1.new/labels.csv" >>"$1/labels.csv"
	mv "$1.new"/*.png "$1/"
	rm -r "$1.new"
}

compare() { once "$1" shield compare "${@:2}"; }

# score MODEL FOLDER measures both shields and the controls on one set.
score() {
	local images=("$2"/*.png)
	paper "$1"
	attribution "$1"
	compare "$1/score-${2##*/}-${#images[@]}" --with "$1/paper.shield" --with "$1/attribution.shield" --random --jpeg 50 "$2"
}

# trial MODEL/NAME ARGS... FOLDER attacks, and scores the result.
trial() {
	attack "$@"
	score "${1%%/*}" "$1"
}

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
	once "$1/paper.shield" shield fit --out "$1/paper.shield" --rule union --hold-out 0 --adversarial "$1/fit-pgd" fit
}

# attribution MODEL fits a shield on the same pairs, at the setting that did best in stage_rules.
attribution() {
	attack "$1/fit-pgd" "${pgd[@]}" fit
	once "$1/attribution.shield" shield fit --out "$1/attribution.shield" --rule attribution --layers 0-3 --percent 3 \
		--hold-out 0 --adversarial "$1/fit-pgd" fit
}

subset fit "$DATA/photos/calibration" 'n <= 50'
subset choose "$DATA/photos/calibration" 'n > 50 && n <= 90'
for n in 100 50 30 20 8 6; do subset test$n "$DATA/photos/test" "n <= $n"; done

# row MODEL measures one model's row of the paper's Table I.
row() {
	score "$1" test30
	trial "$1/fgsm" --method fgsm --eps 1/255 test30
	trial "$1/igo" "${igo[@]}" test30
	trial "$1/pgd20" "${pgd[@]}" --steps 20 test30
	trial "$1/pgd100" "${pgd[@]}" --steps 100 test30
}

stage_base() { row base; }
stage_small() { row small; }

stage_controls() {
	local pair
	for pair in base:test100 small:test50 tiny:test20; do
		score "${pair%:*}" "${pair#*:}"
		trial "${pair%:*}/pgd" "${pgd[@]}" "${pair#*:}"
	done
}

# The shield that the command chooses by default, beside the paper's.
stage_chosen() {
	local m
	for m in tiny small; do
		once $m/chosen.shield shield fit --out $m/chosen.shield "$DATA/photos/calibration"
		paper $m
		attack $m/pgd-test100 "${pgd[@]}" test100
		compare $m/table-chosen --with $m/chosen.shield --with $m/paper.shield --random --jpeg 50 test100 $m/pgd-test100
	done
}

stage_stronger() {
	trial base/pgd8 --method pgd --eps 8/255 test20
	attack base/informed "${pgd[@]}" --shield base/paper.shield test8
	attack base/informed-attribution "${pgd[@]}" --shield base/attribution.shield test6
}

stage_rules() {
	local alone=(--seed 0 --alphas 0.1 --pair-counts 50 --depths 12)
	sweep small/union "${alone[@]}" --percents 1
	sweep small/union-loss "${alone[@]}" --percents 1 --objective loss
	sweep small/attribution "${alone[@]}" --rule attribution --layers 0-3 --percent 3 --percents 8,16
}

stage_sweep() { sweep small/sweep --percents 0.25,1 --alphas 0.3,0.5 --depths 1,3,6,9; }

# The best of ViT-B's early layers on calibration pairs, and then that one shield on the test images.
stage_trade() {
	sweep base/trade --layers 0-5 --percents 1,2 --alphas 0.1,0.3 --pair-counts 50 --depths 6 --max-loss 2.5
	attack base/pgd "${pgd[@]}" test100
	compare base/table-trade --with base/trade/best.shield --random test100 base/pgd
}

stage_analysis() { once tiny/analysis shield analyze --out tiny/analysis --pairs 8 --method igo --optimizer adam --steps 30 fit; }

stage_classes() {
	local ten='$2 ~ /^(442|547|603|661|698|734|874|879|922|985)\r?$/' # the commonest among the calibration images
	paper small
	subset ten-classes "$DATA/photos/calibration" "$ten"
	once small/ten.shield shield fit --out small/ten.shield --rule union --hold-out 0 ten-classes
	attack small/pgd "${pgd[@]}" test50
	subset other-classes test50 "!($ten)"
	subset small/other-classes small/pgd "!($ten)"
	compare small/table-classes --with small/ten.shield --with small/paper.shield other-classes small/other-classes
}

stage_cifar() {
	local data=$DATA/cifar-10-batches-bin
	[ -e "$CIFAR" ] || $VITSHIELD train head --model google/vit-base-patch16-224-in21k --share 25% --out "$CIFAR" "$data"
	head -c $((20 * 3073)) "$data/test_batch.bin" >cifar/test_batch.bin
	once cifar/paper.shield shield fit --out cifar/paper.shield --rule union --pairs 20 --hold-out 0 "$data/data_batch_1.bin"
	once cifar/pgd attack --at input --out cifar/pgd "${pgd[@]}" cifar/test_batch.bin
	compare cifar/table --with cifar/paper.shield --random --jpeg 50 cifar/test_batch.bin cifar/pgd
}

stage_rivals() {
	once tiny/tuned train classifier --out tiny/tuned --keep-classes --eps 1/255 --epochs 3 fit
	attack tiny/pgd "${pgd[@]}" test20
	compare tiny/table-rivals --rival tiny/tuned --smoothing 0.12 --draws 20 test20 tiny/pgd
	model=tiny/tuned attack tiny/tuned-informed "${pgd[@]}" test20
}

stage_certify() { once small/certify shield certify --precision int8 test20; }

(($#)) || set -- chosen base small controls stronger rules sweep trade analysis classes cifar rivals certify
for stage; do "stage_$stage"; done
