#!/usr/bin/env bash
# Starts examples/upload under a 2 GiB cap, has eight callers send it the files for a minute, and prints how it answered.
# It needs Linux and curl.
#
#	scripts/upload-load.sh pixels/testdata/cases/*0mp*
set -euo pipefail
scratch=$(mktemp -d)
go build -C "$(dirname "$0")/.." -o "$scratch/upload" ./examples/upload
touch "$scratch/log"
prlimit --data=$((2 << 30)) "$scratch/upload" --listen 127.0.0.1:0 ${BUNDLE:+--bundle "$BUNDLE"} 2>"$scratch/log" &
server=$!
trap 'kill $server || true; rm -rf "$scratch"' EXIT
until address=$(grep -om1 '127\.0\.0\.1:[0-9]*' "$scratch/log"); do
	kill -0 $server || { cat "$scratch/log"; exit 1; }
	sleep 1
done

# Each caller has an address of its own, since the service limits what one client may have in progress.
call() {
	local end=$((SECONDS + 60)) caller=$1
	shift
	while ((SECONDS < end)); do
		curl -s -o /dev/null -w '%{http_code} %{time_total}\n' --noproxy '*' --max-time 30 --interface "127.0.1.$caller" \
			--data-binary "@$(shuf -n1 -e "$@")" "$address/label" || true
		sleep 0.1
	done >"$scratch/caller$caller"
}
callers=()
for caller in {1..8}; do
	call "$caller" "$@" &
	callers+=($!)
done
wait "${callers[@]}"

awk '{ n[$1]++; if ($2 > worst[$1]) worst[$1] = $2 }
	END { for (s in n) printf "status %s: %d answers, the slowest in %.2f s\n", s, n[s], worst[s] }' "$scratch"/caller*
grep 'VmHWM\|VmData' "/proc/$server/status" || grep -vm 30 '^{' "$scratch/log" # why it died
! grep -q '^000' "$scratch"/caller* # no answer
