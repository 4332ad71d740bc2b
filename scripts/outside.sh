#!/usr/bin/env bash
# Uses the last commit as a newcomer would, from a clone and by the README's own commands: a program that imports the module and
# an installed binary must give an image the same label.
# usage: scripts/outside.sh [BUNDLE [IMAGE]]    (by default a tiny stored bundle, and the demo's photograph)
set -euo pipefail
checkout=$(realpath "$(dirname "$0")/..")
bundle=$(realpath "${1:-$checkout/detect/testdata/v1/vitguard-f32}")
image=$(realpath "${2:-$checkout/cmd/vitshield/demo.jpg}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export GOBIN="$work/bin" GOWORK=off CGO_ENABLED=0 GOFLAGS=-buildvcs=auto
PATH="$GOBIN:$PATH"

fail() { echo "outside.sh: $*" >&2; exit 1; }

# from_readme runs the README's first command that matches a pattern.
from_readme() {
	local command
	command=$(grep -m1 -oE "$1" "$work/vitshield/README.md") || fail "the README has no command like $1"
	echo "\$ $command"
	bash -ec "$command"
}

git clone -q "$checkout" "$work/vitshield"
mkdir "$work/host"
cd "$work/host"
cat >main.go <<'GO'
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/pixels"
)

func main() {
	ctx := context.Background()
	guard, err := vitshield.Load(ctx, vitshield.Options{Bundle: os.Args[1]})
	if err != nil {
		log.Fatal(err)
	}
	img, err := pixels.Open(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	verdict, err := guard.Check(ctx, img)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verdict.Label)
}
GO
go mod init host
from_readme 'go mod edit [^`#]+'
label=$(go run . "$bundle" "$image")

# Every example builds, and its tests pass, in a module that is not ours. The ones with a go.mod are such modules already.
for example in "$work"/vitshield/examples/*/; do
	[[ -f $example/go.mod ]] || cp -r "${example%/}" .
done
for file in $(git -C "$work/vitshield" ls-files '*example_test.go'); do
	install -D "$work/vitshield/$file" "from/$file"
done
go mod tidy
go test -short ./...

cd "$work/vitshield"
from_readme 'go install [^`#]+'
commit=$(git rev-parse --short=12 HEAD) tag=$(git tag --points-at HEAD)
cd "$work"
rm -rf vitshield # the binary must need nothing from the clone

line=$(vitshield check --json --bundle "$bundle" "$image") || [[ $? == 1 ]] || fail "check failed: $line"
echo "$line"
[[ $line == *"\"label\":$label,"*'"flagged":'* ]] || fail "the program's label is $label"

version=$(vitshield --version)
echo "$version"
[[ $version == *"${tag:-$commit}"* ]] || fail "--version doesn't name ${tag:-$commit}"
vitshield completion bash | bash -n
[[ $(vitshield __complete check --precision '' 2>/dev/null) == *int8* ]] || fail "the shell is offered no precisions"
