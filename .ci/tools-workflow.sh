#!/usr/bin/env bash
# Checks the GitHub workflow with actionlint.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

need_packages shellcheck
[[ -x $TOOLS/actionlint/bin/actionlint ]] || micromamba create -qy -p "$TOOLS/actionlint" -c conda-forge actionlint
step "$TOOLS/actionlint/bin/actionlint" .github/workflows/*.yml
