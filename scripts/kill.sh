#!/usr/bin/env bash
# Kills every long command at random moments, runs it again, and compares its result with an unbroken run's. The models
# are tiny, so it needs only Go: scripts/kill.sh [KILLS [COMMAND]], as in scripts/kill.sh 10 train_mae.
set -euo pipefail
cd "$(dirname "$0")/.."
VITSHIELD_TEST_KILLS=${1:-4} go test -count 1 -v -run "EndsAsIfItWasNeverKilled/${2:-}" ./cmd/vitshield
