#!/usr/bin/env bash
# The quickest of the trials on other people's programs. `.ci/slow trials` runs them all.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

need_packages gcc
step cargo test --workspace --locked --test trials mini-redis
