#!/usr/bin/env bash
# Our pprof and folded stacks in the real `go tool pprof` and speedscope. Needs npm.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

need_go
command -v chromium >/dev/null || need_packages chromium
tools=$TOOLS/readers
step npm install --prefix "$tools" --no-audit --no-fund --ignore-scripts --loglevel=error speedscope@1.25.0
step env SPEEDSCOPE="$tools/node_modules/speedscope" cargo test --locked --features cli,http --test readers
step cargo clippy --all-features --test readers -- -D warnings
