#!/usr/bin/env bash
# The HTML report: types and lints of its scripts and styles, then its tests in Chromium and in Firefox.
# Needs Node 20.11.
set -euo pipefail
cd "$(dirname "$0")/.."
source .ci/common.sh

[[ -n ${CHROMIUM:-} ]] || need_packages chromium
[[ -n ${FIREFOX:-} ]] || need_packages firefox-esr
cd reports/page
step npm ci --no-audit --no-fund --ignore-scripts --loglevel=error
step npm run --silent lint
step npm test --silent
