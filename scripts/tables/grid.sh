#!/usr/bin/env bash
# The tables of docs/results/detection.md. grid.sh vitb measures the default model on photographs; grid.sh two and grid.sh ten
# measure a ViT-Tiny with a new head of that many classes on Imagenette. Any further arguments go to "grid.py attack".
. "$(dirname "$0")/common.sh"
name=${1:?name the run: vitb, two or ten} run=$OUT/$1 python=${PYTHON:-python3}
export VITSHIELD

# link SOURCE FIRST COUNT FOLDER links some photographs of each Imagenette class. With two classes, five of them make each.
link() {
	local number=0 class files folder
	for class in "$DATA/imagenette/$1"/*/; do
		files=("$(realpath "$class")"/*) folder=$4/class-$((number++ % classes))
		mkdir -p "$folder"
		ln -sf "${files[@]:$2:$3}" "$folder"
	done
}

if [ "$name" = vitb ]; then
	model=google/vit-base-patch16-224
	clean=("$DATA/photos/calibration" "$DATA/photos/native-calibration") test=("$DATA/photos/test" "$DATA/photos/native-test")
else
	[ "$name" = two ] && classes=2 || classes=10
	link train 0 60 "$run/training"
	link train 60 40 "$run/calibration"
	link val 0 40 "$run/test"
	train head "imagenette-$name" --seed 1 --model $vit_tiny "$run/training"
	model=$models/imagenette-$name clean=("$run/calibration") test=("$run/test")
	# Transfer needs surrogates with the same classes, and the costly cells would add little.
	[ $# -gt 1 ] || set -- "$name" --only "$(PYTHONPATH=$here $python -c 'from cells import SMALL; print(*SMALL, sep=",")')"
fi

if [ ! -e "$run/fits" ]; then
	mkdir -p "$run/fits.tmp"
	${FAMILIES:-go run $here/families} "$model" "$run/fits.tmp" "${clean[@]}"
	mv "$run/fits.tmp" "$run/fits"
fi
$python "$here/grid.py" attack "$run" "$model" "${test[@]}" "${@:2}"
$python "$here/outside.py" "$model" "$run/right.txt" "$run/attacks"
$python "$here/grid.py" check "$run" "$model" "${test[@]}" --fits "$run/fits"
