#!/usr/bin/env bash
# The `heapsift` command, which is built only with the feature `cli`.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

step cargo test --locked --features cli,http --test command -- --skip statistics::
